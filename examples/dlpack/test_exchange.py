"""DLPack in both directions against NumPy, and against PyTorch and CuPy where they are installed."""

import ctypes
import gc
import importlib
import importlib.util
import sys
import unittest
from typing import Any

import numpy as np
from rust_tensors import Counting, assign, contents, library


def optional(name: str) -> Any:
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


torch, cupy = optional("torch"), optional("cupy")
HAS_CUDA = hasattr(library, "cuda_stream") and torch is not None and torch.cuda.is_available()
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]


class Forwarding:
    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()


class Legacy(Forwarding):
    """An array from a producer, or for a consumer, older than DLPack 1.0."""

    def __dlpack__(self, **_: Any) -> Any:
        return self.array.__dlpack__()


class Offset(Forwarding):
    """The same elements, with part of their address moved to `byte_offset`, which NumPy itself leaves at 0."""

    def __dlpack__(self, **_: Any) -> Any:
        capsule = self.array.__dlpack__(max_version=(1, 0))
        held = contents(id(capsule))
        assert held is not None
        words = (ctypes.c_uint64 * 10).from_address(held.managed)
        data, byte_offset = 4, 9
        words[data] -= 40
        words[byte_offset] += 40
        return capsule


class NumPy(unittest.TestCase):
    def test_every_pair_of_dtypes_through_strides(self) -> None:
        for target in DTYPES:
            for source in DTYPES:
                whole = np.arange(24).reshape(4, 6).astype(target)
                value, expected = np.arange(6).reshape(2, 3).astype(source).T[::-1], whole.copy()
                expected[::-1, 1::2].T[:, 3:0:-2] = value.real
                assign(whole[::-1, 1::2].T, ":, 3:0:-2", value)
                np.testing.assert_array_equal(whole, expected, f"{source} to {target}")

    def test_scalars_empties_broadcasts_and_index_arrays(self) -> None:
        x = np.zeros((2, 3))
        assign(x, "[1, 0], [0, 2]", np.array(5.0))
        assign(x[:0], "...", np.ones(3))
        assign(x, ":, 1", np.broadcast_to(7.0, 2))
        self.assertEqual(x.tolist(), [[0, 7, 5], [5, 7, 0]])

    def test_the_value_may_be_the_target(self) -> None:
        x = np.arange(7)
        assign(x, "1:4", x[::3])
        self.assertEqual(x.tolist(), [0, 0, 3, 6, 4, 5, 6])

    def test_misaligned_memory(self) -> None:
        x = np.zeros(17, np.uint8)[1:].view(np.float64)
        assign(x, "::-1", np.array([1.5, 2.5]))
        self.assertEqual(x.tolist(), [2.5, 1.5])

    def test_byte_offsets_and_the_legacy_format(self) -> None:
        np.testing.assert_array_equal(np.from_dlpack(Offset(np.arange(3))), [0, 1, 2])
        for wrapper in (Offset, Legacy):
            x = np.zeros(16, np.int64)
            assign(wrapper(x[8:11]), "::-1", wrapper(np.arange(1, 4)))
            self.assertEqual(x.tolist(), [0] * 8 + [3, 2, 1] + [0] * 5)

    def test_read_only_arrays_are_refused(self) -> None:
        x = np.zeros(2)
        x.flags.writeable = False
        self.assertRaisesRegex(ValueError, "read-only", assign, x, ":", np.ones(2))
        self.assertEqual(x.tolist(), [0, 0])

    def test_the_producers_deleter_runs_once(self) -> None:
        x, value = np.zeros(2), np.ones(2)
        before = sys.getrefcount(x), sys.getrefcount(value)
        assign(x, ":", value)
        assign(Legacy(x), ":", Legacy(value))
        self.assertRaisesRegex(ValueError, "out of range", assign, x, "2", value)
        self.assertRaisesRegex(ValueError, "16 axes", assign, np.zeros([1] * 17), "...", value)
        self.assertEqual((sys.getrefcount(x), sys.getrefcount(value)), before)

    def test_an_export_writes_through_until_it_is_deleted(self) -> None:
        tensor = Counting(2, 3)
        array = np.from_dlpack(tensor)
        self.assertEqual((array.dtype, array.tolist()), (np.float32, [[0, 1, 2], [3, 4, 5]]))
        array[0] = 10
        self.assertRaisesRegex(ValueError, "lent for writing", tensor.sum)
        del array
        self.assertEqual(tensor.sum(), 42)

    def test_an_export_outlives_its_handle(self) -> None:
        array = np.from_dlpack(Legacy(Counting(1000, 1000)))
        gc.collect()
        self.assertEqual(array[999, 999], 999_999)
        self.assertEqual(np.from_dlpack(Counting(0, 2)).shape, (0, 2))

    def test_an_unused_capsule_ends_the_loan(self) -> None:
        tensor = Counting(1, 2)
        tensor.__dlpack__(max_version=(1, 0))
        self.assertEqual(tensor.sum(), 1)

    def test_a_read_only_export(self) -> None:
        tensor = Counting(1, 2, read_only=True)
        array = np.from_dlpack(tensor)
        self.assertEqual((array.flags.writeable, tensor.sum()), (False, 1))
        self.assertRaisesRegex(ValueError, "no read-only flag", tensor.__dlpack__)


@unittest.skipUnless(torch, "PyTorch is not installed")
class PyTorch(unittest.TestCase):
    device = "cpu"
    ordinal: int | None = None

    def test_every_dtype_through_strides(self) -> None:
        for name in [*DTYPES, "bfloat16", "float8_e4m3fn", "float8_e5m2"]:
            counts = torch.arange(12.0).reshape(3, 4)
            whole, value = (tensor.to(getattr(torch, name)).to(self.device) for tensor in (counts, counts[0]))
            expected = whole.cpu().clone()
            expected.T[1::2, 2] = value.cpu()[2:]
            assign(whole.T[1::2], ":, -1", value[2:])
            self.assertTrue(torch.equal(whole.cpu().view(torch.uint8), expected.view(torch.uint8)), name)

    def test_casts_and_overlap(self) -> None:
        x = torch.zeros(2, 2, dtype=torch.bfloat16, device=self.device)
        assign(x, "::-1", torch.tensor([[1, 2], [3, 4]], device=self.device))
        assign(x, "...", x.T)
        self.assertEqual(x.tolist(), [[3, 1], [4, 2]])

    def test_repeated_elements_are_refused(self) -> None:
        x = torch.zeros(1, device=self.device)
        self.assertRaisesRegex(ValueError, "overlap", assign, x.expand(2), ":", x)

    def test_an_export_writes_through_until_it_is_deleted(self) -> None:
        tensor = Counting(2, 3, cuda=self.ordinal)
        theirs = torch.from_dlpack(tensor)
        self.assertEqual((theirs.device.type, theirs.tolist()), (self.device, [[0, 1, 2], [3, 4, 5]]))
        theirs[0] = 10
        self.assertRaisesRegex(ValueError, "lent for writing", tensor.sum)
        del theirs
        self.assertEqual(tensor.sum(), 42)

    def test_the_producers_deleter_runs(self) -> None:
        x = torch.zeros(2, device=self.device)
        storage = torch.multiprocessing.reductions.StorageWeakRef(x.untyped_storage())
        assign(x, ":", x)
        self.assertFalse(storage.expired())
        del x
        self.assertTrue(storage.expired())


@unittest.skipUnless(HAS_CUDA, "needs a CUDA device, PyTorch for it, and the library built with --features cuda")
class PyTorchOnCuda(PyTorch):
    device = "cuda"
    ordinal = 0

    def test_work_is_ordered_across_streams(self) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.zeros(2, 1 << 26, device="cuda")
            for _ in range(20):
                x += 1
                assign(x, "1, ::-1", x[0] * 2)
            self.assertEqual([row.unique().tolist() for row in x], [[20], [40]])

    def test_the_deleter_waits_for_the_consumer(self) -> None:
        tensor = Counting(1, 2, cuda=0)
        with torch.cuda.stream(torch.cuda.Stream()):
            theirs = torch.from_dlpack(tensor)
            torch.cuda._sleep(200_000_000)
            theirs.fill_(3)
            del theirs
        self.assertEqual(tensor.sum(), 6)

    def test_places_do_not_mix(self) -> None:
        host, device = torch.zeros(2), torch.zeros(2, device="cuda")
        self.assertRaisesRegex(ValueError, "cuda:0", assign, host, ":", device)
        self.assertRaisesRegex(ValueError, "cuda:0", assign, device, ":", host)

    @unittest.skipUnless(cupy, "CuPy is not installed")
    def test_cupy(self) -> None:
        x = cupy.from_dlpack(Counting(2, 2, cuda=0))
        assign(x[::-1], "0", torch.tensor([8, 9], device="cuda"))
        self.assertEqual(x.tolist(), [[0, 1], [8, 9]])


if __name__ == "__main__":
    unittest.main(verbosity=2)
