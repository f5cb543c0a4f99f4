"""One rank's line to the others of a process group: halo rows, and agreeing on what comes next."""

import contextlib
import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
import torch.distributed as dist
from torch import Tensor

# Keeps these messages apart from any that the user sends on the same group.
_TAG = 0x7167


def digest(*parts: object) -> int:
    """A number that is the same in every process, and that an int64 can negate."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=7).digest(), "little")


class Calls:
    """What all the graphs of one process group share on this rank."""

    def __init__(self) -> None:
        self.serials = itertools.count()
        self.differentiable: WeakValueDictionary[int, Any] = WeakValueDictionary()
        """Their nodes in autograd's graph, by serial number."""
        self.backward_pass = -1
        """Autograd's id for the last one that the ranks agreed on."""
        self.failure: str | None = None


_calls: WeakKeyDictionary[dist.ProcessGroup, Calls] = WeakKeyDictionary()


class Link:
    def __init__(self, group: dist.ProcessGroup, device: torch.device) -> None:
        self.group, self.device = group, device
        self.rank, self.size = group.rank(), group.size()
        self.calls = _calls.setdefault(group, Calls())
        self.bytes_sent = 0
        # Questions of control go by the CPU where the group can, which spares a GPU the wait.
        self._control = torch.device("cpu") if "cpu" in served_by(group) else device
        if self._control != device:
            # All ranks must join NCCL's first call, and one that has no halo joins no exchange.
            dist.all_reduce(torch.zeros(1, device=device), group=group)

    def allocate(self, size: int) -> Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self.device)

    def start(
        self, out: Tensor, sent: Sequence[int], into: Tensor, received: Sequence[int], row: int
    ) -> Callable[[], None]:
        """Sends `sent[r]` rows to rank r and receives likewise. Returns what waits for the end."""
        outgoing, incoming = (
            dict(enumerate(whole.split_with_sizes([count * row for count in counts])))
            for whole, counts in ((out, sent), (into, received))
        )
        self.bytes_sent += out.nbytes
        return self._post(outgoing, incoming)

    def _post(self, outgoing: dict[int, Tensor], incoming: dict[int, Tensor]) -> Callable[[], None]:
        operations = [
            dist.P2POp(action, piece, group=self.group, tag=_TAG, group_peer=peer)
            for action, pieces in ((dist.irecv, incoming), (dist.isend, outgoing))
            for peer, piece in pieces.items()
            if len(piece)
        ]
        works = dist.batch_isend_irecv(operations) if operations else []

        def wait() -> None:
            for work in works:
                work.wait()

        return wait

    def trade(self, ids: Tensor, counts: Sequence[int]) -> tuple[Tensor, list[int]]:
        """Gives `counts[r]` rows to rank r. Returns those given to this one, and their counts."""
        asked = torch.empty(self.size, dtype=torch.int64, device=self._control)
        dist.all_to_all_single(asked, torch.tensor(counts, device=self._control), group=self.group)
        received = asked.tolist()
        given = ids.new_empty((sum(received), *ids.shape[1:]), device=self._control)
        dist.all_to_all_single(given, ids.to(self._control), received, counts, group=self.group)
        return given.cpu(), received

    def largest(self, numbers: Sequence[int]) -> list[int]:
        """Of each number, the largest that any rank has. Each round doubles the ranks heard from.

        An all-reduce would be matched by its place among the group's collectives, and DDP starts
        its own in the middle of a backward pass, at a point that may differ from rank to rank.
        """
        known = torch.tensor(numbers, dtype=torch.int64, device=self._control)
        for distance in (1 << i for i in range((self.size - 1).bit_length())):
            ahead, behind = (self.rank + distance) % self.size, (self.rank - distance) % self.size
            heard = torch.empty_like(known)
            with self.exchanging():
                try:
                    self._post({ahead: known}, {behind: heard})()
                except RuntimeError as error:
                    raise RuntimeError(
                        f"rank {self.rank} got no answer at a call on a DistGraph, so another rank "
                        "has died or has left the call out; every rank must make each call, in "
                        f"evaluation too ({error})"
                    ) from None
            known = known.maximum(heard)
        return known.tolist()

    def same(self, *numbers: int) -> list[bool]:
        """Whether all ranks have the same, for each number."""
        found = self.largest([*numbers, *(-number for number in numbers)])
        return [found[i] == -found[len(numbers) + i] for i in range(len(numbers))]

    def agree(self, subject: int, flags: Sequence[bool], schedule: int = 0) -> tuple[bool, ...]:
        """The flags that any rank has set. All must have the same `subject` and `schedule`.

        The first message has a fixed size, so that ranks which are out of step can still find out.
        """
        same_subject, same_schedule, same_flags = self.same(subject, schedule, digest(*flags))
        if not same_subject:
            raise RuntimeError(
                "the ranks are at different calls on a DistGraph; every rank, an empty one too, "
                "must make the same calls and backward passes in the same order, with fields of "
                "the same dtypes and widths"
            )
        if not same_schedule:
            raise RuntimeError(
                "this backward pass reaches other calls on a DistGraph on one rank than on "
                "another; use loss.backward() on every rank, with a loss that depends on the same "
                "calls, or ask torch.autograd.grad for the same inputs"
            )
        return tuple(flags) if same_flags else tuple(map(bool, self.largest(flags)))

    @contextlib.contextmanager
    def exchanging(self) -> Iterator[None]:
        """After a failure in here, stale rows could arrive in the place of a later call's."""
        if self.calls.failure is not None:
            raise RuntimeError(
                f"an earlier call failed on rank {self.rank} with messages under way "
                f"({self.calls.failure}), so the ranks are out of step; restart the job"
            )
        try:
            yield
        except BaseException as error:
            if self.size > 1:
                self.calls.failure = f"{type(error).__name__}: {error}"
            raise


def served_by(group: dist.ProcessGroup) -> set[str]:
    """The kinds of device between which the group can send rows."""
    pairs = (pair.split(":") for pair in dist.get_backend_config(group).split(","))
    return {kind for kind, backend in pairs if backend != "gloo" or kind == "cpu"}
