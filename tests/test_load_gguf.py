"""pk.load on files that the gguf package writes, and on SmolLM2 as ggml itself quantizes it."""

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from numpy.testing import assert_array_equal

import pykernels as pk
from bench import make_gguf

SUPPORTED = "F32 F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4".split()  # noqa: SIM905
PLAIN = ["I8", "I16", "I32", "I64", "F64"]
# Q8_1 holds only activations, and the gguf package and ggml disagree on its size.
UNSUPPORTED = [kind.name for kind in Type if kind.name not in [*SUPPORTED, *PLAIN, "Q8_1"]]


def random_blocks(kind, *shape):
    return np.random.default_rng(shape).integers(0, 256, gguf.quant_shape_to_byte_shape(shape, kind), np.uint8)


def decoded(stored, kind):
    with np.errstate(all="ignore"):
        return gguf.dequantize(stored, kind)


def write(path, tensors, prepare=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "test", **options)
    prepare(writer)
    for name, (stored, kind) in tensors.items():
        writer.add_tensor(name, stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def small_tensors(count):
    return {f"w{i}": (random_blocks(Type.Q8_0, i + 1, 32), Type.Q8_0) for i in range(count)}


def assert_holds(path, tensors):
    with pk.load(path) as model:
        assert list(model) == list(tensors)
        for name, tensor in tensors.items():
            assert_array_equal(model[name].to_numpy(), decoded(*tensor))


@pytest.mark.parametrize("name", SUPPORTED)
def test_every_type_as_matrix_experts_and_array(tmp_path, name):
    kind = Type[name]
    shapes = {"matrix": (35, 512), "experts": (3, 5, 256), "vector": (256,), "rank4": (2, 1, 3, 256)}
    tensors = {key: (random_blocks(kind, *shape), kind) for key, shape in shapes.items()}
    with pk.load(write(tmp_path / "m.gguf", tensors)) as model:
        assert list(model) == ["matrix"]
        for key, (stored, _) in tensors.items():
            info = model.tensors[key]
            assert (info.type, info.format, info.shape, info.nbytes) == (name, name, shapes[key], stored.nbytes)
            assert_array_equal(model.array(key), decoded(stored, kind), strict=True)
        assert_array_equal(model["matrix"].to_numpy(), decoded(*tensors["matrix"]))
        for i, expected in enumerate(decoded(*tensors["experts"])):
            assert_array_equal(model.expert("experts", i).to_numpy(), expected)
        with pytest.raises(ValueError, match="no expert 3"):
            model.expert("experts", 3)


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_an_unsupported_type_fails_only_its_own_tensor(tmp_path, name):
    stored, others = random_blocks(Type[name], 4, 256), small_tensors(1)
    path = write(tmp_path / "m.gguf", {"odd": (stored, Type[name]), **others})
    assert_holds(path, others)
    with pk.load(path) as model:
        info = model.tensors["odd"]
        assert info.format is None
        assert info.type == f"GGML_TYPE_{Type[name].value}" or (info.type, info.nbytes) == (name, stored.nbytes)
        for read in (model.__getitem__, model.array):
            with pytest.raises(ValueError, match=r"'odd'.*unsupported type"):
                read("odd")


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "f8"])
def test_plain_types_are_arrays(tmp_path, dtype):
    values = np.arange(-3, 3).reshape(2, 3).astype(dtype)
    with pk.load(write(tmp_path / "m.gguf", {"ids": (values, None)})) as model:
        assert_array_equal(model.array("ids"), values, strict=True)


def test_metadata_of_every_type(tmp_path):
    values = {
        "uint8": 255,
        "int8": -128,
        "uint16": 65535,
        "int16": -32768,
        "uint32": 2**32 - 1,
        "int32": -(2**31),
        "uint64": 2**64 - 1,
        "int64": -(2**63),
        "float32": float(np.float32(0.1)),
        "float64": 0.1,
        "bool": True,
        "string": "naïve 🙂",
        "array": [["a", "", "ç"], ["d"]],
    }

    def add_values(writer):
        for kind, value in values.items():
            getattr(writer, f"add_{kind}")(kind, value)

    with pk.load(write(tmp_path / "m.gguf", {}, add_values)) as model:
        assert model.metadata == {"general.architecture": "test", **values}
        assert [type(model.metadata[key]) for key in values] == [type(value) for value in values.values()]


@pytest.mark.parametrize("alignment", [1, 8, 64, 4096])
@pytest.mark.parametrize("split", [0, 2])
def test_custom_alignment(tmp_path, alignment, split):
    tensors = small_tensors(5)
    write(tmp_path / "m.gguf", tensors, lambda writer: writer.add_custom_alignment(alignment), split_max_tensors=split)
    assert_holds(tmp_path, tensors)


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_any_part_opens_a_split_model(tmp_path, small_first_shard):
    tensors = small_tensors(5)
    write(tmp_path / "m.gguf", tensors, split_max_tensors=2, small_first_shard=small_first_shard)
    parts = list(tmp_path.iterdir())
    assert len(parts) == 3 + small_first_shard
    for part in parts:
        assert_holds(part, tensors)
        with pk.load(part) as model:
            assert model.metadata["general.architecture"] == "test"


def test_a_missing_or_misplaced_part_is_named(tmp_path):
    write(tmp_path / "m.gguf", small_tensors(5), split_max_tensors=2)
    first, second, third = sorted(tmp_path.iterdir())
    second.unlink()
    with pytest.raises(ValueError, match=r"m-00002-of-00003\.gguf is missing"):
        pk.load(first)
    second.write_bytes(third.read_bytes())
    with pytest.raises(ValueError, match=r"m-00002-of-00003\.gguf: .*part 2 of 3"):
        pk.load(first)


def test_big_endian_is_refused(tmp_path):
    with pytest.raises(ValueError, match="big-endian"):
        pk.load(write(tmp_path / "m.gguf", {}, endianess=gguf.GGUFEndian.BIG))


@pytest.mark.slow
@pytest.mark.parametrize("kind", make_gguf.KINDS)
def test_smollm2_as_ggml_quantizes_it(tmp_path, kind):
    pytest.importorskip("llama_cpp")
    path = make_gguf.gguf_file(tmp_path, kind)
    reference = gguf.GGUFReader(path)
    with pk.load(path) as model:
        assert list(model.tensors) == [tensor.name for tensor in reference.tensors]
        assert model.metadata == {
            key: f.contents() for key, f in reference.fields.items() if not key.startswith("GGUF.")
        }
        for tensor in reference.tensors:
            expected = decoded(tensor.data, tensor.tensor_type).view(np.uint32)
            assert np.array_equal(model.array(tensor.name).view(np.uint32), expected), tensor.name
            if expected.ndim == 2:
                assert np.array_equal(model.weight(tensor.name).to_numpy().view(np.uint32), expected), tensor.name
