"""PyTorch's tensors, on the CPU and on a CUDA device if there is one."""

import itertools
import random
import warnings

import numpy as np
import pytest

import setitem
from setitem import _core, at

torch = pytest.importorskip("torch")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

IS_OLD = torch.__version__ < "2.10"
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    with torch.device(request.param):
        yield request.param


@pytest.mark.parametrize("name", ["bool", *INTEGERS, *FLOATS, "complex64", "complex128", "float8_e4m3fnuz"])
def test_every_dtype_through_strides(device, name):
    if "float8" in name and IS_OLD:
        pytest.skip("this PyTorch may not lend float8")
    x = torch.arange(12.0).reshape(3, 4).to(getattr(torch, name))
    expected = x.clone()
    expected[2, 1], expected[2, 3] = x[0, 3], x[0, 2]
    at(x.T[1::2])[::-1, -1] = x[0, 2:]
    assert torch.equal(x.view(torch.uint8), expected.view(torch.uint8))
    read = at(x)[2, ::-2]
    assert (read.dtype, read.device, read.tolist()) == (x.dtype, x.device, x[0, 2:].tolist())


@pytest.mark.parametrize("name", INTEGERS)
def test_positions_of_any_integer_type(device, name):
    x = torch.zeros(3)
    at(x)[torch.tensor([2, 1]).to(getattr(torch, name))] = [7, 8]
    assert x.tolist() == [0, 8, 7]


def test_every_kind_of_write(device):
    x = torch.zeros(4, dtype=torch.bfloat16)
    at(x)[::-1] = np.arange(4)
    at(x)[x > 2] = np.float32(5)
    setitem.accumulate(x, torch.tensor([1, 1, 9]), torch.tensor(1), padded=True)
    setitem.assign_where(x, x == 0, [0.5] * 4)
    setitem.assign_scaled(x, 2, x[0], 2)
    assert x.tolist() == [5, 4, 10, 0.5]


def test_errors_are_numpys(device):
    x = torch.zeros(2, dtype=torch.uint8)
    for index, value, error in [
        (torch.tensor([0, 2]), 1, IndexError),
        (torch.tensor([0.0]), 1, IndexError),
        (..., 256, OverflowError),
        (..., torch.ones(3), ValueError),
    ]:
        with pytest.raises(error):
            at(x)[index] = value
    assert (x.tolist(), x._version) == ([0, 0], 0)


@pytest.mark.skipif(IS_OLD, reason="this PyTorch may not lend float8")
def test_formats_that_are_only_moved_do_not_mix(device):
    x = torch.zeros(1).to(torch.float8_e4m3fnuz)
    for value in torch.ones(1).to(torch.float8_e5m2fnuz), torch.ones(1), 1.0, [1.0]:
        with pytest.raises(TypeError):
            at(x)[:] = value


def test_backward_refuses_values_that_were_overwritten(device):
    for write in [
        lambda x: at(x[:1]).__setitem__(0, 5),
        lambda x: setitem.accumulate(x, 0, 5),
        lambda x: setitem.assign_within(x, 0, 1),
    ]:
        weights, x = torch.ones(2, requires_grad=True), torch.ones(2)
        loss = (weights * x).sum()
        write(x)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_tensor_that_requires_a_gradient_is_refused(device):
    weights = torch.nn.Parameter(torch.zeros(2))
    for x, value in (weights, 1), (torch.zeros(2), weights):
        with pytest.raises(RuntimeError, match="requires a gradient"):
            at(x)[:] = value
    at(weights.detach())[0] = 1
    at(weights.requires_grad_(False))[1] = 2
    assert (weights.tolist(), weights._version) == ([1, 2], 2)


def test_a_parameter_is_taken_where_no_gradient_is_recorded(device):
    weights = torch.nn.Parameter(torch.zeros(2))
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            setitem.accumulate(weights, [1], weights[:1] + 1)
            read = at(weights)[::-1]
    assert (weights.tolist(), read.tolist(), read.requires_grad, weights._version) == ([0, 2], [2, 0], False, 2)


def uses_of(tensor):
    """A call for each place that a tensor of two floats can stand in."""
    x = np.zeros(2, np.float32)
    return [
        lambda: at(tensor).__setitem__(0, 1),
        lambda: at(tensor)[0],
        lambda: at(x).__setitem__(..., tensor),
        lambda: at(x).__setitem__(..., [tensor]),
        lambda: at(x.view(">f4")).__setitem__(..., tensor),
        lambda: setitem.assign_within(tensor, 0, 1),
        lambda: setitem.assign_scaled(x, ..., 1, tensor),
        lambda: setitem.copy(x, out=tensor),
    ]


def assert_refused(tensor, error, cause):
    for use in uses_of(tensor):
        with pytest.raises(error, match=cause):
            use()
    return tensor


@pytest.mark.parametrize("left", [0, 8])
def test_a_tensor_whose_storage_was_freed_or_shrunk_is_refused(left):
    for part in np.s_[1:], np.s_[::2]:
        z = torch.zeros(3)
        view = z[part]
        z.untyped_storage().resize_(left)
        assert_refused(view, BufferError, r"storage|no memory")
    positions = torch.zeros(3, dtype=torch.int64)[1:]
    positions.untyped_storage().resize_(left)
    with pytest.raises(BufferError, match="storage"):
        at(torch.zeros(2))[positions] = 1


def test_storage_that_an_operand_frees_is_not_touched():
    class Freeing:
        def __index__(self):
            x.untyped_storage().resize_(0)
            return 1

        def __float__(self):
            return float(self.__index__())

    for index, value in (np.s_[Freeing() :], 1), (..., Freeing()):
        x = torch.zeros(1 << 20)[1:]
        with pytest.raises(BufferError, match=r"storage|no memory"):
            at(x)[index] = value


def test_tensors_that_only_pretend_to_have_memory_are_refused():
    def refuse(tensor):
        for part in tensor[:2], tensor[1:]:
            assert_refused(part, BufferError, r"storage|no memory")
        return tensor

    refuse(torch._efficientzerotensor(3))
    torch.func.functionalize(refuse)(torch.zeros(3))
    torch.vmap(refuse)(torch.zeros(2, 3))


def test_a_dual_tensor_is_refused():
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.zeros(3), torch.ones(3))
        assert_refused(dual[1:], RuntimeError, "tangent")
        at(plain := torch.zeros(1))[0] = 1
    assert (dual.tolist(), plain.tolist()) == ([0, 0, 0], [1])


@pytest.mark.filterwarnings("ignore:.*jit.trace")
def test_a_trace_that_would_lack_the_call_is_refused():
    from torch.fx.experimental.proxy_tensor import make_fx

    def traced(tensor):
        return assert_refused(tensor, RuntimeError, "tracing") + 1

    for pre_dispatch in False, True:
        make_fx(traced, pre_dispatch=pre_dispatch)(torch.zeros(2))
    torch.jit._trace.trace(traced, torch.zeros(2), check_trace=False)


def test_a_mode_that_only_watches_is_no_obstacle():
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False):
        at(x := torch.zeros(2))[0] = 1
        assert at(x)[::-1].tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore")
def test_torch_compile_runs_a_call_between_two_graphs():
    def step(x, value):
        doubled = value * 2
        at(x)[::-1] = doubled
        setitem.accumulate(x, [0, 0], 1)
        return at(x)[[0, 1]] + x

    x, compiled = torch.zeros(2), torch.compile(step, backend="aot_eager")
    for k in 1.0, 2.0:
        assert compiled(x, torch.tensor([k, 0])).tolist() == [4, 4 * k]
        assert x.tolist() == [2, 2 * k]
    torch._dynamo.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.compile(step, backend="aot_eager", fullgraph=True)(x, x.clone())


@pytest.mark.skipif(IS_OLD, reason="this PyTorch may misplace what follows a mask of several axes")
def test_an_index_is_refused_exactly_if_numpy_and_pytorch_select_differently():
    def selected(array, index):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                return np.asarray(array[index])
            except (IndexError, ValueError, RuntimeError, TypeError):
                return None

    array = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)
    items = [0, torch.tensor(1), np.s_[:], np.s_[:], np.s_[::-1], ..., None, [1, 0] * 3, torch.tensor([[0] * 6] * 7)]
    items += [torch.ones(2, 3, dtype=torch.bool), np.uint8([1, 1]), np.uint8([1, 0, 1]), torch.ones(3, 4).byte(), False]
    indices = [*itertools.product(items, repeat=2), *itertools.product(items, repeat=3)]
    indices += [tuple(random.Random(seed).choices(items, k=4 + seed % 2)) for seed in range(4000)]
    indices += [[[0, 1], [1, 0]], [[0, 1]] * 5, [torch.tensor(0), torch.tensor(1)], [[True] * 3] * 2, [np.int8(1)]]
    refused = 0
    for index in indices:
        as_arrays = tuple(np.asarray(it) if torch.is_tensor(it) else it for it in index)
        numpys = selected(array, as_arrays if isinstance(index, tuple) else index)
        if numpys is None:
            continue
        torchs = selected(torch.from_numpy(array), index)
        try:
            ours = at(torch.from_numpy(array))[index].numpy()
        except IndexError as error:
            assert "selects differently" in str(error)
            # The rule goes by the form of the index, and not by what only its entries decide.
            has_bytes = any(getattr(it, "dtype", None) == np.uint8 for it in as_arrays)
            assert has_bytes or not np.array_equal(numpys, torchs) and torchs is not None, index
            refused += 1
        else:
            assert np.array_equal(ours, numpys) and (torchs is None or np.array_equal(ours, torchs)), index
    assert refused > 100


def test_each_spelling_that_the_refusal_offers_means_the_same_in_both():
    array, ids, value = np.zeros((2, 2, 2)), [0, 1], np.array([[1.0, 2], [3, 4]])
    for write in (
        lambda x: at(x).__setitem__(np.s_[0, :, ids], value),
        lambda x: setitem.assign_within(x, 0, np.s_[0, :, ids]),
    ):
        with pytest.raises(IndexError, match=r"at\(x\[0\]\)\[:, ids\].*at\(x\)\[\[0\], :, ids\]"):
            write(torch.tensor(array))
    in_place, first = torch.tensor(array), torch.tensor(array)
    at(in_place[0])[:, ids] = at(first)[[0], :, ids] = value
    array[0, :, ids] = value
    assert (in_place[0].tolist(), first.tolist()) == (value.tolist(), array.tolist())


def test_a_read_is_an_ordinary_tensor_and_out_counts_as_written():
    read = at(torch.ones(2))[:]
    assert read.resize_(100)[:2].tolist() == [1, 1]
    assert setitem.copy(np.ones(2), out=torch.zeros(2))._version == 1


def test_inference_mode(device):
    with torch.inference_mode():
        x = torch.zeros(2)
        at(x)[0] = 1
    assert x.tolist() == [1, 0]


def test_lazy_conjugates_and_negations_are_read_right_and_not_written(device):
    z = torch.tensor([1 + 2j])
    for lazy, values in (z.conj(), [1 - 2j]), (z.conj().imag, [-2]):
        x = torch.zeros(1, dtype=lazy.dtype)
        at(x)[:] = lazy
        assert x.tolist() == values == at(lazy)[:].tolist()
        with pytest.raises(ValueError, match="lazily"):
            at(lazy)[:] = 0
    assert z.tolist() == [1 + 2j]


def test_a_lazy_clone_is_copied_before_it_is_written(device):
    original = torch.zeros(2)
    clone = torch._lazy_clone(original)
    at(clone)[0] = 1
    assert (original.tolist(), clone.tolist()) == ([0, 0], [1, 0])


def test_tensors_without_plain_memory_are_refused():
    from torch._subclasses import FakeTensorMode

    fake = FakeTensorMode().from_tensor(torch.zeros(2))
    for x in torch.zeros(1).expand(2), torch.eye(2).to_sparse(), torch.zeros(2, device="meta"), fake:
        with pytest.raises((TypeError, ValueError, BufferError)):
            at(x)[:] = 1
    with pytest.raises((ValueError, RuntimeError, BufferError)):
        torch.vmap(lambda row: at(row).__setitem__(0, 1) or row)(torch.zeros(2, 2))


def test_the_producers_deleter_runs(device):
    x = torch.zeros(2)
    storage = torch.multiprocessing.reductions.StorageWeakRef(x.untyped_storage())
    at(x)[:] = at(x)[::-1]
    at(x)[:] = x
    assert not storage.expired()
    del x
    assert storage.expired()


def test_an_export_writes_through_until_it_is_deleted(device):
    tensor = _core.Tensor((2,), "bfloat16", 0 if device == "cuda" else None)
    theirs = torch.from_dlpack(tensor)
    theirs[0] = 10
    with pytest.raises(BufferError, match="lent for writing"):
        at(tensor)[...]
    del theirs
    assert torch.from_dlpack(at(tensor)[::-1]).tolist() == [0, 10]


def test_a_paged_cache_is_quantised_and_read_back(device):
    tokens, slots = torch.randn(64, 4, 32).bfloat16(), torch.randperm(100)[:64]
    scale, offset = torch.rand(64, 4, 1) * 60, torch.rand(4, 1) * 9
    cache = torch.zeros(100, 4, 32, dtype=torch.int8)
    setitem.assign_scaled(cache, slots, tokens, scale, offset)
    assert torch.equal(cache[slots], (tokens.float() * scale + offset).round().clamp(-128, 127).to(torch.int8))
    assert torch.equal(setitem.gather(cache, slots, scale=scale, offset=offset), cache[slots] * scale + offset)


@needs_cuda
def test_a_write_runs_on_the_current_stream_and_in_a_graph():
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        x, scale = torch.zeros(2, 1 << 26, device="cuda"), torch.tensor(3.0, device="cuda")
        for _ in range(20):
            x += 1
            at(x)[1, ::-1] = x[0] * 2
        assert [row.unique().tolist() for row in x] == [[20], [40]]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        at(x)[0, ::-1] = x[1]
        setitem.accumulate(x, ..., np.float32(2), scale=scale, offset=[[0.0], [1.0]])
    graph.replay()
    assert [row.unique().tolist() for row in x] == [[46], [47]]


def test_flushing_subnormals_changes_no_result():
    x, tiny = torch.zeros(4), torch.full((4,), 1e-40)
    torch.set_flush_denormal(True)
    try:
        setitem.accumulate(x, ..., tiny)
    finally:
        torch.set_flush_denormal(False)
    assert torch.equal(x, tiny)


@needs_cuda
def test_cupy():
    cupy = pytest.importorskip("cupy")
    x, row = cupy.zeros((2, 2)), torch.tensor([8, 9], device="cuda")
    try:
        at(x[::-1])[0] = row
    except ValueError as refusal:
        assert "divided as an unsigned number" in str(refusal)
        at(x)[-1] = row
    assert x.tolist() == [[0, 0], [8, 9]]
