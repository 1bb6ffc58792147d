"""Checks of roofline beside PyTorch. They are meant for a GPU, and all but `kernels` also run on a CPU."""
