"""What the C++ library borrows from PyTorch and llvmlite: devices, memory, ids and compilers."""
