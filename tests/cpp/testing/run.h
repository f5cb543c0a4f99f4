// Running a program through compiled kernels, on arrays that end at guard pages.
#pragma once

#include "cuda/target.h"
#include "graph/implicit.h"
#include "ir/interpreter.h"
#include "runtime/executable.h"

namespace tiga::testing {

/// For vectors of `vector_bytes`, with a cache that all tests share.
runtime::Settings settings_for(int vector_bytes);

std::vector<ir::Array> run(const runtime::Executable& executable, const ir::World& world,
                           std::span<const ir::Array> inputs, int threads = 2);

/// The same where every edge is a loop, on graphs that keep their edges in the order given.
std::vector<ir::Array> run_on_index(const runtime::Executable& executable, const ir::World& world,
                                    std::span<const ir::Array> inputs, int threads);

/// The same on a square graph, some of whose edges take their sources by way of a halo.
std::vector<ir::Array> run_on_part(const runtime::Executable& executable, const ir::World& world,
                                   std::span<const ir::Array> inputs);

/// The same on an implicit graph, whose edges the world lists, on either device.
std::vector<ir::Array> run_on_implicit(const runtime::Executable& executable,
                                       const ir::World& world, std::span<const ir::Array> inputs,
                                       const ImplicitGraph& graph);

/// The same on the emulated GPU.
runtime::Settings gpu_settings(const cuda::Target& target = {});
std::vector<ir::Array> run_on_gpu(const runtime::Executable& executable, const ir::World& world,
                                  std::span<const ir::Array> inputs);

}  // namespace tiga::testing
