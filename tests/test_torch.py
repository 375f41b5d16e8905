"""accelerate, against the same model in plain PyTorch."""

import copy
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM

import pykernels as pk
from pykernels.torch import PackedEmbedding, PackedLinear, accelerate

TOKENS = torch.arange(24).reshape(2, 12) * 4


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def llama(dtype=torch.float32):
    sizes = {"vocab_size": 100, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 1}
    config = LlamaConfig(**sizes, **heads, tie_word_embeddings=True, attention_bias=True, initializer_range=0.1)
    return LlamaForCausalLM(config).to(dtype).eval()


def mlp():
    return nn.Sequential(nn.Linear(20, 40), nn.LayerNorm(40), nn.Linear(40, 3, bias=False))


def relative_error(actual, expected):
    return float((actual.float() - expected).norm() / expected.norm())


def test_a_language_model_gives_the_same_logits_and_tokens():
    model = llama()
    original = copy.deepcopy(model).requires_grad_(False)
    assert accelerate(model) is model
    assert not any(isinstance(module, nn.Linear | nn.Embedding) for module in model.modules())
    torch.testing.assert_close(model(TOKENS).logits, original(TOKENS).logits, atol=1e-4, rtol=0)
    options = {"attention_mask": torch.ones_like(TOKENS), "max_new_tokens": 8, "do_sample": False, "pad_token_id": 0}
    assert torch.equal(model.generate(TOKENS, **options), original.generate(TOKENS, **options))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_a_narrow_model_keeps_its_dtype_and_its_accuracy(dtype):
    model = llama(dtype).requires_grad_(False)
    exact = copy.deepcopy(model).float()(TOKENS).logits
    before = relative_error(model(TOKENS).logits, exact)
    with torch.inference_mode():
        logits = accelerate(model)(TOKENS).logits
    assert logits.dtype == model.dtype == model.lm_head.weight.dtype == dtype
    assert relative_error(logits, exact) < 1.3 * before


def test_tied_weights_are_packed_once_and_the_originals_are_freed():
    model = llama()
    originals = [weakref.ref(m.weight.untyped_storage()) for m in model.modules() if isinstance(m, nn.Linear)]
    assert all(original() is not None for original in originals)
    accelerate(model)
    assert isinstance(model.model.embed_tokens, PackedEmbedding)
    assert model.model.embed_tokens.packed is model.lm_head.packed
    assert all(original() is None for original in originals)


@pytest.mark.parametrize(("bits", "least", "most"), [(8, 1e-4, 0.03), (4, 0.03, 0.4)])
def test_quantization_leaves_a_tied_embedding_exact(bits, least, most):
    model = llama().requires_grad_(False)
    exact, table = model(TOKENS).logits, model.model.embed_tokens.weight.clone()
    accelerate(model, bits)
    assert model.lm_head.packed.format == f"NBITS{bits}"
    assert torch.equal(model.model.embed_tokens(TOKENS), table[TOKENS])
    assert least < relative_error(model(TOKENS).logits, exact) < most


def test_a_bare_layer_with_hooks_any_strides_and_its_own_engine():
    layer, seen = nn.Linear(20, 40), []
    x = torch.randn(20, 3, 2).permute(2, 1, 0)
    expected = layer(x).detach()
    layer.register_forward_hook(lambda *_: seen.append(True))
    with pk.Engine(threads=1) as engine:
        assert isinstance(accelerate(layer, engine=engine), PackedLinear)
        torch.testing.assert_close(layer(x), expected)
    assert seen == [True]
    with pytest.raises(ValueError, match="closed"):
        layer(x)


def test_code_that_reads_weights_directly_still_works():
    model = nn.TransformerEncoderLayer(32, 4, 48, batch_first=True).eval()
    x = torch.randn(2, 5, 32)
    with torch.no_grad():
        expected, weight = model(x), model.linear1.weight.clone()
        torch.testing.assert_close(accelerate(model)(x), expected)
    assert torch.equal(model.linear1.weight, weight)
    torch.testing.assert_close(x @ model.linear1.weight.T, x @ weight.T)


def test_a_saved_state_dict_and_a_deep_copy_lack_nothing():
    model, x = mlp(), torch.randn(20)
    state = copy.deepcopy(model.state_dict())
    torch.testing.assert_close(accelerate(model).state_dict(), state, atol=0, rtol=0)
    assert torch.equal(copy.deepcopy(model)(x), model(x))


def test_training_is_refused():
    model = accelerate(mlp())
    assert not model.training and not model(torch.randn(20)).requires_grad
    with pytest.raises(RuntimeError, match="inference only"):
        model(torch.randn(20, requires_grad=True))
    with pytest.raises(RuntimeError, match="read-only"):
        model[0].weight.data.zero_()
    with pytest.raises(RuntimeError, match="inference only"):
        model.train()
    with pytest.raises(RuntimeError, match="inference only"):
        model.requires_grad_(True)(torch.randn(20))


@pytest.fixture
def three_torch_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_pytorch_has_one_thread_during_a_forward_pass_only(three_torch_threads):
    model, during = accelerate(mlp()), []
    model[1].register_forward_hook(lambda *_: during.append(torch.get_num_threads()))
    model(torch.randn(20))
    with pytest.raises(ValueError, match="shape"):
        model(torch.randn(21))
    assert (during, torch.get_num_threads()) == ([1], 3)


def test_concurrent_forward_passes_restore_the_thread_count(three_torch_threads):
    model, x = accelerate(mlp()), torch.randn(20)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model, [x] * 200))
    assert all(torch.equal(y, results[0]) for y in results)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == 3


@pytest.mark.parametrize(
    ("spoil", "options", "error", "message"),
    [
        (lambda model: model[2].double(), {}, TypeError, "2 must be float32.* not torch.float64"),
        (lambda model: model[2].to("meta"), {}, ValueError, "2 is on meta"),
        (lambda model: model[2].weight.data.fill_(torch.nan), {"bits": 4}, ValueError, "finite|NaN"),
        (lambda model: None, {"bits": 3}, ValueError, "3"),
    ],
)
def test_a_refused_model_is_left_as_it_was(spoil, options, error, message):
    model = mlp()
    spoil(model)
    with pytest.raises(error, match=message):
        accelerate(model, **options)
    assert type(model[0]) is nn.Linear and model.training and model[0].weight.requires_grad


def test_a_model_with_nothing_to_replace_is_refused():
    with pytest.raises(ValueError, match=r"no nn\.Linear"):
        accelerate(nn.ReLU())
    with pytest.raises(ValueError, match="already accelerated"):
        accelerate(accelerate(mlp()), bits=4)
