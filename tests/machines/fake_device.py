"""A second device made of CPU tensors, with the limits of Apple's MPS, so that CI can meet device faults."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE, CPU = torch.device("mps"), torch.device("cpu")
Tensor = torch.Tensor
INDEXING = (Tensor.__getitem__, Tensor.__setitem__, Tensor.index_put_)  # indices may stay on the CPU
ANY_MIX = (Tensor.copy_, Tensor.data.__set__, torch._has_compatible_shallow_copy_type)
PACKING = (torch._pack_padded_sequence, torch._pad_packed_sequence)  # lengths stay on the CPU, in and out
RECURRENT = (torch.gru, torch.lstm)


def is_remote(tensor):
    """The tag is on the storage, so views and `.data` share it."""
    return getattr(tensor.untyped_storage(), "remote", False)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _tagged(result):
    for tensor in _tensors(result):
        if tensor.dtype == torch.float64:
            raise TypeError("the device has no float64")
        tensor.untyped_storage().remote = True
    return result


class FakeDevice(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.operations = 0  # that ran on the device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        inputs = _tensors((args, kwargs))
        remote = any(map(is_remote, inputs))
        if function == Tensor.device.__get__:
            return DEVICE if remote else CPU
        if function == Tensor.is_cpu.__get__:
            return not remote
        if function in (Tensor.to, Tensor.cpu):
            return self._move(function, *args, **kwargs)
        if remote and function in (Tensor.numpy, Tensor.__array__):
            raise TypeError("a tensor on the device cannot become an array; call .cpu() first")
        if function in ANY_MIX or function is torch._C._nn._parse_to:
            return function(*args, **kwargs)
        if remote and function in PACKING:
            data, lengths = function(*args, **kwargs)
            return _tagged(data), lengths
        if remote:
            self.operations += 1
            self._refuse_mixing(function, args, inputs)
        if kwargs.get("device") is not None:
            remote = torch.device(kwargs["device"]).type == DEVICE.type
            kwargs["device"] = CPU
            if function in (torch.as_tensor, torch.asarray):  # which would share the caller's memory
                function = torch.tensor
        result = function(*args, **kwargs)
        return _tagged(result) if remote else result

    def _move(self, function, tensor, *args, copy=False, **kwargs):
        device, dtype = CPU, None
        if args and isinstance(args[0], Tensor):
            device, dtype = DEVICE if is_remote(args[0]) else CPU, args[0].dtype
        elif function is Tensor.to:
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        remote = is_remote(tensor) if device is None else device.type == DEVICE.type
        result = tensor.to(dtype or tensor.dtype, copy=copy or remote != is_remote(tensor))
        return _tagged(result) if remote else result

    def _refuse_mixing(self, function, args, inputs):
        if function in RECURRENT:
            inputs = [tensor for tensor in inputs if tensor.is_floating_point()]
        if function in INDEXING:
            values = _tensors(args[2:3])
            mixed = not is_remote(args[0]) or any(not is_remote(x) and x.ndim for x in values)
        else:
            mixed = any(not is_remote(tensor) and tensor.ndim for tensor in inputs)  # scalars may mix
        if mixed:
            raise RuntimeError(f"{function.__name__} was given tensors on two devices")
