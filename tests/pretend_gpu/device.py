"""A device that computes with the CPU's kernels, and has CUDA's rules about the host.

Its tensors are plain ones, whose storages lie in the host's memory under another device's name. So
views, `parameter.data`, autograd and the tracer treat them as they would a GPU's. The `meta` device
would not do, since it has no values and accepts operands from the CPU.

Importing it registers a backend for good, so only a process of its own may.
"""

import functools
import threading
import traceback

import torch
from torch import Tensor
from torch.fx.node import map_aggregate
from torch.nn.functional import linear
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
GPU, CPU = torch.device("pretend", 0), torch.device("cpu")
aten = torch.ops.aten

waits = set()
"""For each place where the host has waited for the device, the product's functions on the stack."""

_CPU_KERNEL = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_INDEXING = {aten.index, aten._index_put_impl_}
_READING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
# The CPU's kernels for these only describe memory, whatever device it is on.
_VIEWS = {
    *(aten.as_strided, aten.view, aten._reshape_alias, aten.unfold),
    *(aten.view_as_real, aten.view_as_complex),
}
_local = threading.local()
_empty, _clone_storage = torch.empty, torch.UntypedStorage.clone


class Capture:
    """The kernels of one thread, with the memory that each reads and writes."""

    def __init__(self):
        self.kernels, self._before, self.is_spoiled = [], {}, False

    def __enter__(self):
        _local.capture, self._random = self, torch.get_rng_state()

    def __exit__(self, *_):
        """A capture runs nothing, so what was run to learn the shapes is undone."""
        _local.capture = None
        torch.set_rng_state(self._random)
        for storage, before in self._before.items():
            storage.copy_(before)

    def note_write(self, tensor):
        if tensor.numel() and (storage := tensor.untyped_storage()) not in self._before:
            self._before[storage] = storage.clone()

    def replay(self):
        with torch.inference_mode():
            for operation, args, kwargs, outputs in self.kernels:
                results = _tensors(operation(*args, **kwargs))
                for output, result in zip(outputs, results, strict=True):
                    if output is not result:
                        output.copy_(result)


def wait(reason):
    _refuse_in_a_capture(f"the host waits for {reason}")
    frames = [frame for frame, _ in traceback.walk_stack(None)]
    own = [each for each in frames if each.f_globals.get("__name__", "").startswith("rljob")]
    if own:
        waits.add(tuple(each.f_code.co_qualname for each in own))


def _refuse_in_a_capture(what):
    if capture := getattr(_local, "capture", None):
        capture.is_spoiled = True
        raise RuntimeError(f"{what} during a capture")


def is_pinned(tensor):
    return hasattr(tensor.untyped_storage(), "is_page_locked")


def empty(*size, pin_memory=False, **options):
    tensor = _empty(*size, **options)
    if pin_memory:
        tensor.untyped_storage().is_page_locked = True
    return tensor


def _tensors(tree):
    found = []
    map_aggregate(tree, lambda leaf: isinstance(leaf, Tensor) and found.append(leaf))
    return found


def _layout(tensor):
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _on_host(value):
    if isinstance(value, torch.device):
        return CPU
    if not isinstance(value, Tensor) or value.is_cpu:
        return value
    return _empty(0, dtype=value.dtype).set_(value.untyped_storage().host, *_layout(value))


def _point(tensor, host):
    memory = host.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), GPU, memory.nbytes())
    storage.host = memory
    return _set(tensor, storage, *_layout(host))


def clone_storage(storage):
    """torch's own method would ask the backend for an allocator."""
    if storage.device != GPU:
        return _clone_storage(storage)
    return _on_device(_empty(0).byte().set_(storage.host.clone())).untyped_storage()


def _set(tensor, storage, *layout):
    layout = layout or (0, [storage.nbytes() // tensor.itemsize], [1])
    return aten.set_.source_Storage_storage_offset.redispatch(_CPU_KERNEL, tensor, storage, *layout)


def _on_device(value):
    if not isinstance(value, Tensor):
        return value
    return _point(torch._C._acc.create_empty_tensor((0,), value.dtype), value)


def _check(operation, args, kwargs):
    from_host = [each for each in _tensors((args, kwargs)) if each.is_cpu]
    if operation.overloadpacket is aten.copy_:
        if from_host:
            _refuse_in_a_capture("a tensor of the host is copied")
            # CUDA stages a small upload from pageable memory, and does not wait for it.
            if not any(args[2:]) or (args[0].is_cpu and not is_pinned(args[0])):
                wait("a copy")
    elif operation.overloadpacket in _INDEXING:
        if args[0].is_cpu or any(each.is_cpu and each.ndim for each in _tensors(args[2:])):
            raise RuntimeError(f"{operation} has tensors on two devices")
        if from_host or any(index.dtype == torch.bool for index in _tensors(args[1])):
            wait("an index")
    elif from_host:
        is_elementwise = torch.Tag.pointwise in operation.tags or operation is aten.fill_.Tensor
        if any(each.ndim for each in from_host) or not is_elementwise:
            raise RuntimeError(f"{operation} has tensors on two devices")
        _refuse_in_a_capture("a number is read from a tensor of the host")
    elif not _READING.isdisjoint(operation.tags):
        wait(operation)


def _kernel(operation, *args, **kwargs):
    _check(operation, args, kwargs)
    own_args, own_kwargs = map_aggregate(args, _on_host), map_aggregate(kwargs, _on_host)
    own_args = list(own_args)
    for place in _strictly_tensors(operation):
        own_args[place] = torch.as_tensor(own_args[place])
    written = [
        (args[place], own_args[place]) if place < len(args) else (kwargs[name], own_kwargs[name])
        for place, name in _written(operation)
    ]
    if capture := getattr(_local, "capture", None):
        for _, host in written:
            capture.note_write(host)
    result = operation(*own_args, **own_kwargs)
    if capture and "empty" not in operation.name():
        capture.kernels.append((operation, own_args, own_kwargs, _tensors(result)))
    for tensor, host in written:
        if tensor.shape != host.shape:
            _point(tensor, host)
    given = {id(host): tensor for tensor, host in written}
    return map_aggregate(
        result, lambda each: given[id(each)] if id(each) in given else _on_device(each)
    )


@functools.cache
def _strictly_tensors(operation):
    """torch hands a kernel in Python a number, where its caller had wrapped one in a tensor."""
    if torch._C._should_allow_numbers_as_tensors(operation.overloadpacket.__name__):
        return []
    arguments = enumerate(operation._schema.arguments)
    return [place for place, a in arguments if str(a.type) == "Tensor" and not a.kwarg_only]


@functools.cache
def _written(operation):
    arguments = enumerate(operation._schema.arguments)
    return [(place, a.name) for place, a in arguments if a.alias_info and a.alias_info.is_write]


def _run(name, *args, **kwargs):
    operation = _operation(name)
    if operation.overloadpacket in _VIEWS:
        return operation.redispatch(_CPU_KERNEL, *args, **kwargs)
    if operation.overloadpacket is aten.set_:
        return _set(*args)
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        return _kernel(operation, *args, **kwargs)


@functools.cache
def _operation(name):
    packet, _, overload = name.partition(".")
    return getattr(getattr(aten, packet), overload or "default")


def _lstm_cell(row, state, weight_ih, weight_hh, bias_ih=None, bias_hh=None):
    gates = linear(row, weight_ih, bias_ih) + linear(state[0], weight_hh, bias_hh)
    admit, keep, candidate, show = gates.chunk(4, 1)
    memory = keep.sigmoid() * state[1] + admit.sigmoid() * candidate.tanh()
    return show.sigmoid() * memory.tanh(), memory


def _lstm(rows, state, weights, *options):
    """One layer. As cuDNN's caller does, it finds the weights through their storage."""
    *_, batch_first = options
    with torch.no_grad():
        whole = rows.new_empty(0).set_(weights[0].untyped_storage())
    state, outputs = [each[0] + 0 * whole[0] for each in state], []
    for row in rows.unbind(int(batch_first)):
        state = _lstm_cell(row, state, *weights)
        outputs.append(state[0])
    return torch.stack(outputs, int(batch_first)), state[0][None], state[1][None]


def _register():
    library = torch.library.Library("aten", "IMPL")
    of_the_cpu = torch._C._dispatch_get_registrations_for_dispatch_key("CPU")
    names = {name.removeprefix("aten::") for name in of_the_cpu if name.startswith("aten::")}
    for name in names | {"copy_", "convolution", "convolution_backward"}:
        library.impl(name, functools.partial(_run, name), "PrivateUse1")
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        library.impl("lstm_cell", _lstm_cell, key)
        library.impl("lstm.input", _lstm, key)
    return library


_library = _register()
# A capture belongs to a thread here, and to a stream in CUDA.
torch.autograd.set_multithreading_enabled(False)
