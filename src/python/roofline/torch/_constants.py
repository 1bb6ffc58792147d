"""The values of small meta and fake tensors that follow from constants alone, such as a model's position ids.

A model may look at them to choose its path, and should then take the one that it takes on a GPU.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_map, tree_map_only

from roofline.torch._calls import has_no_data, is_dense, patched, schema_of, tensors_in, unwatched, written_by
from roofline.torch._storages import size_of

_MOST_BYTES = 1 << 24
_HIDES_A_KEY = -1e3  # added to a score


def _is_small(tensor: Tensor) -> bool:
    is_plain = is_dense(tensor) and torch._C._has_storage(tensor) and not tensor._has_symbolic_sizes_strides
    return is_plain and size_of(tensor.untyped_storage()) <= _MOST_BYTES


class Constants:
    def __init__(self) -> None:
        self._values: weakref.WeakKeyDictionary[torch.UntypedStorage, torch.UntypedStorage]
        self._values = weakref.WeakKeyDictionary()

    def run(self, op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
        """Runs the op, and where it can, runs it on the values too."""
        if op is torch.ops.aten._local_scalar_dense.default and has_no_data(args[0]) and self._is_known(args[0]):
            with unwatched():
                return self._value(args[0]).item()
        result = op(*args, **kwargs)
        if schema_of(op).is_free or (inputs and not self._values):
            return result
        outputs = tensors_in([result, written_by(op, args, kwargs)])
        if not outputs or not all(map(has_no_data, outputs)):
            return result
        is_fixed = op.namespace == "aten" and torch.Tag.nondeterministic_seeded not in op.tags
        if is_fixed and all(map(self._is_known, inputs)) and all(map(_is_small, outputs)):
            with unwatched():
                self._evaluate(op, args, kwargs, result)
        else:
            for tensor in filter(_is_small, outputs):
                self._values.pop(tensor.untyped_storage(), None)
        return result

    def is_causal_mask(self, mask: Tensor | None) -> bool | None:
        """Whether attention with this mask sees the earlier keys and no others; None if its values are not known."""
        if mask is None or mask.requires_grad or mask.dim() < 2 or 0 in mask.stride()[-2:]:
            return False
        if has_no_data(mask) and not self._is_known(mask):
            return None
        with unwatched():
            values = self._value(mask) if has_no_data(mask) else mask
            earlier = torch.ones(values.shape[-2:], dtype=torch.bool, device=values.device).tril()
            if values.dtype == torch.bool:
                return bool((values == earlier).all())
            return bool(torch.where(earlier, values == 0, values <= _HIDES_A_KEY).all())

    def known_to_transformers(self) -> contextlib.AbstractContextManager[None]:
        """Hugging Face's models avoid reading a tensor if this says that it is fake."""

        def has_no_value(_original: object) -> Callable[[object], bool]:
            return lambda x: isinstance(x, Tensor) and has_no_data(x) and not self._is_known(x)

        return patched("transformers.utils.import_utils", "is_fake_tensor", has_no_value)

    def _is_known(self, tensor: Tensor) -> bool:
        return _is_small(tensor) and (not has_no_data(tensor) or tensor.untyped_storage() in self._values)

    def _value(self, tensor: Tensor) -> Tensor:
        if not has_no_data(tensor):
            return tensor.cpu()
        empty = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return empty.set_(
            self._values[tensor.untyped_storage()], tensor.storage_offset(), tensor.shape, tensor.stride()
        )

    def _evaluate(self, op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any], result: object) -> None:
        args, kwargs = tree_map_only(Tensor, self._value, (args, kwargs))
        args, kwargs = tree_map(lambda x: torch.device("cpu") if isinstance(x, torch.device) else x, (args, kwargs))
        try:
            values = op(*args, **kwargs)
        except RuntimeError:  # the CPU lacks the kernel, or the values are not valid
            return
        for tensor, value in zip(tensors_in(result), tensors_in(values), strict=True):
            storage = tensor.untyped_storage()
            if storage not in self._values:
                self._values[storage] = torch.UntypedStorage(storage.nbytes(), device="cpu")
                self._value(tensor).copy_(value)
