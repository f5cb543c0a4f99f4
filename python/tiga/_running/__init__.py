"""Running a compiled program: under autograd and PyTorch's transforms, and page by page."""
