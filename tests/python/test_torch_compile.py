"""The torch.compile backend against PyTorch's eager mode."""

import contextlib
import copy
import gc
import itertools
import logging
import os
import random
import weakref

import pytest
import torch
import torchvision
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional

from patchkern.torch import backend, subgraph

pytestmark = pytest.mark.filterwarnings("error:patchkern")
FORMATS = [torch.contiguous_format, torch.channels_last]


class Watch(logging.Handler):
    """What the backend has left to PyTorch, when compiling and when running."""

    def __init__(self):
        super().__init__()
        self.subgraphs, self.left, self.eager_runs = 0, [], 0

    def emit(self, record):
        self.subgraphs += len(record.args[0])
        self.left += record.args[1]


@pytest.fixture(autouse=True)
def watch(monkeypatch):
    torch._dynamo.reset()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    watch, logger = Watch(), logging.getLogger("patchkern.torch")
    run_in_pytorch = subgraph.Subgraph._run_in_pytorch

    def count(*arguments):
        watch.eager_runs += 1
        return run_in_pytorch(*arguments)

    monkeypatch.setattr(subgraph.Subgraph, "_run_in_pytorch", count)
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "disabled", True)  # slow to capture
    logger.setLevel(logging.INFO)
    logger.addHandler(watch)
    with torch.no_grad():
        yield watch
    logger.removeHandler(watch)


def assert_agrees(compiled, model, *inputs):
    wants = model(*inputs)
    for got, want in zip(
        *map(torch.utils._pytree.tree_leaves, (compiled(*inputs), wants)), strict=True
    ):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        assert (got - want).double().norm() <= 2e-5 * want.double().norm()


def settled(model, x):
    """In evaluation mode, with batch norms whose statistics are those of real activations."""
    for norm in model.modules():
        if isinstance(norm, nn.modules.batchnorm._BatchNorm):
            norm.momentum = None
            nn.init.uniform_(norm.weight, 0.5, 1.5)
            nn.init.uniform_(norm.bias, -0.2, 0.2)
    model.train()(x)
    return model.eval()


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("resnet18", 0),
        ("resnext50_32x4d", 1),
        ("mobilenet_v2", 0),
        ("mobilenet_v3_small", 1),
        ("efficientnet_b0", 1),
        ("shufflenet_v2_x0_5", 0),
        ("squeezenet1_1", 1),
        ("regnet_y_400mf", 0),
        ("mnasnet0_5", 1),
        ("convnext_tiny", 0),
    ],
)
def test_a_torchvision_model_is_one_subgraph(watch, name, layout):
    x = torch.randn(4, 3, 96, 96).contiguous(memory_format=FORMATS[layout])
    model = settled(torchvision.models.get_model(name), x).to(memory_format=FORMATS[layout])
    want = copy.deepcopy(model).double()(x.double())
    error = (torch.compile(model, backend=backend)(x) - want).norm()
    # A deep network magnifies rounding, and Winograd's algorithm rounds more than PyTorch does.
    assert error < max(1e-5 * want.norm(), 20 * (model(x) - want).norm())
    assert (watch.subgraphs, watch.eager_runs) == (1, 0)
    assert set(watch.left) <= {"aten.view.default", "aten.as_strided.default"}


class Between(nn.Module):
    """An operation between two convolutions."""

    def __init__(self, operation, rank=2):
        super().__init__()
        conv = getattr(nn, f"Conv{rank}d")
        self.first, self.operation = conv(3, 8, 3, padding=1), operation
        self.x = torch.randn(2, 3, *(12, 18, 6)[:rank])
        self.last = conv(operation(self.first(self.x)).shape[1], 4, 1)
        settled(self, self.x)

    def forward(self, x):
        return self.last(self.operation(self.first(x)))


OPERATIONS = {
    "transposed": lambda: nn.Sequential(
        nn.ConvTranspose2d(8, 6, 3, 2, 1, output_padding=1, groups=2), nn.BatchNorm2d(6)
    ),
    "same": lambda: nn.Conv2d(8, 8, 4, padding="same", dilation=2, padding_mode="replicate"),
    "reflect": lambda: nn.Conv2d(8, 8, 3, padding=(1, 2), padding_mode="reflect", bias=False),
    "weight_norm": lambda: nn.utils.parametrizations.weight_norm(nn.Conv2d(8, 8, 1)),
    "lone_norm": lambda: nn.Sequential(nn.ReLU(), nn.BatchNorm2d(8)),
    "norms": lambda: nn.Sequential(nn.GroupNorm(2, 8), nn.InstanceNorm2d(8, affine=True)),
    "layer_norm": lambda: nn.Sequential(nn.LayerNorm([12, 18]), nn.Softmax(1), nn.Linear(18, 5)),
    "activations": lambda: nn.Sequential(
        nn.LeakyReLU(0.2), nn.GELU(), nn.Hardswish(), nn.PReLU(8), nn.Tanh(), nn.Hardsigmoid()
    ),
    "pools": lambda: nn.Sequential(
        nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(2, 2, 1, True), nn.AvgPool2d((1, 2))
    ),
    "adaptive": lambda: nn.AdaptiveAvgPool2d((4, 3)),
    "nearest": lambda: nn.Upsample(scale_factor=2),
    "bilinear": lambda: nn.Upsample(scale_factor=1.7, mode="bilinear"),
    "corners": lambda: nn.Upsample((7, 40), mode="bilinear", align_corners=True),
    "shuffles": lambda: nn.Sequential(nn.PixelUnshuffle(3), nn.PixelShuffle(2)),
    "arithmetic": lambda: lambda x: torch.add(1 - x.sin() ** 2, -x / 3, alpha=2).clamp(max=0.9),
    "gate": lambda: lambda x: torch.mul(*x.chunk(2, 1)) * x.mean((-1, -2), keepdim=True)[:, 4:],
    "views": lambda: lambda x: torch.stack([x[:, -1], x[:, 2]], 1).mT[..., 1::2].contiguous(),
    "pad": lambda: (
        lambda x: torch.cat(functional.pad(x, (2, -1), value=3).split([3, 5], 1)[::-1], 1)
    ),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_stays_in_the_subgraph(watch, name):
    model = Between(OPERATIONS[name]())
    assert_agrees(torch.compile(model, backend=backend), model, model.x)
    assert (watch.subgraphs, watch.left, watch.eager_runs) == (1, [], 0)


@pytest.mark.parametrize("rank", [1, 3])
def test_signals_and_volumes(watch, rank):
    norm, pool = (getattr(nn, f"{kind}{rank}d") for kind in ("BatchNorm", "MaxPool"))
    model = Between(nn.Sequential(norm(8), pool(2), nn.Upsample(scale_factor=3)), rank)
    assert_agrees(torch.compile(model, backend=backend), model, model.x)
    assert (watch.subgraphs, watch.left, watch.eager_runs) == (1, [], 0)


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: x.cumsum(1) + x,
        lambda x: functional.interpolate(x, scale_factor=1.5),
        lambda x: functional.gelu(x, approximate="tanh"),
        lambda x: functional.max_pool2d(x, 2, return_indices=True)[1].float(),
        lambda x: x.permute(0, 2, 3, 1).flip(1).reshape(2, 8, 12, 18),
        lambda x: x.chunk(2, 1)[0].exp() + x.chunk(2, 1)[1],
        lambda x: x.double().relu().float(),
        lambda x: x @ x.mT,
    ],
)
@pytest.mark.parametrize("layout", FORMATS)
def test_pytorch_runs_the_rest(watch, operation, layout):
    model = Between(operation)
    x = model.x.contiguous(memory_format=layout)
    assert_agrees(torch.compile(model, backend=backend), model, x)
    assert (watch.subgraphs, watch.eager_runs) == (2, 0)


@pytest.mark.parametrize("layout", FORMATS)
def test_results_have_eager_strides_and_aliases(layout):
    conv = nn.Conv2d(3, 8, 3)

    def run(x):
        x.mul_(2)
        y = conv(x).relu_()
        return y, y[:, 1], y.clone()

    x = torch.randn(2, 3, 9, 9).contiguous(memory_format=layout)
    given, twin = x.clone(), x.clone()
    got, want = torch.compile(run, backend=backend)(given), run(twin)
    assert torch.equal(given, twin)
    assert [one.stride() for one in got] == [one.stride() for one in want]
    got[0].zero_()
    assert not got[1].any()
    assert torch.allclose(got[2], want[2], atol=1e-5)


@pytest.mark.parametrize("dynamic", [None, True])
def test_open_sizes_compile_once(watch, dynamic):
    def rescale(x):
        small = functional.interpolate(functional.max_pool2d(x, 2), x.shape[2:], mode="bilinear")
        rows = (x + small).flatten(2).transpose(1, 2)
        return rows.mT.reshape(x.shape) / x.shape[-1]

    model = Between(rescale)
    compiled = torch.compile(model, backend=backend, dynamic=dynamic)
    # PyTorch 2.6 would trace the pool again for even sizes.
    for batch, height, width in [(2, 11, 17), (3, 13, 19), (5, 41, 9), (4, 31, 63), (3, 13, 19)]:
        assert_agrees(compiled, model, torch.randn(batch, 3, height, width))
    assert (watch.subgraphs, watch.left, watch.eager_runs) == (1 if dynamic else 2, [], 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.first.weight[3, 1, 1, 1].add_(5),
        lambda model: model.operation.running_mean.add_(1),
        lambda model: model.last.bias.data.mul_(-2),
        lambda model: setattr(model.last.weight, "data", torch.randn(4, 8, 1, 1)),
        lambda model: setattr(model.first, "bias", nn.Parameter(torch.randn(8))),
        lambda model: model.load_state_dict(Between(nn.BatchNorm2d(8)).state_dict()),
    ],
)
def test_changed_weights_are_noticed_and_packed_again(watch, change):
    model = Between(nn.BatchNorm2d(8))
    compiled = torch.compile(model, backend=backend)
    before = compiled(model.x)
    change(model)
    assert not torch.allclose(model(model.x), before, atol=1e-3)
    for _ in range(3):
        assert_agrees(compiled, model, model.x)
    assert watch.eager_runs == 1


def test_modules_of_one_kind_share_a_graph_and_keep_their_weights(watch):
    models = [Between(nn.ReLU()) for _ in range(3)]
    compiled = [torch.compile(model, backend=backend) for model in models]
    for _ in range(3):
        for ours, model in zip(compiled, models, strict=True):
            assert_agrees(ours, model, model.x)
    assert (watch.subgraphs, watch.eager_runs) == (1, 2)
    storage = weakref.ref(models[1].first.weight.untyped_storage())
    del models[1], compiled[1]
    gc.collect()
    assert storage() is None


def test_a_kernel_that_is_new_at_every_call_is_never_stale():
    compiled = torch.compile(lambda x, kernel: functional.conv2d(x, kernel), backend=backend)
    for _ in range(6):
        assert_agrees(compiled, functional.conv2d, torch.randn(1, 2, 9, 9), torch.randn(4, 2, 3, 3))


def test_a_model_made_in_inference_mode(watch):
    with torch.inference_mode():
        model = Between(nn.ReLU())
        compiled = torch.compile(model, backend=backend)
        assert_agrees(compiled, model, model.x)
        model.last.weight.mul_(3)
        assert_agrees(compiled, model, model.x)
    assert watch.subgraphs == 1


def test_a_norm_in_training_mode_keeps_its_statistics():
    model = Between(nn.BatchNorm2d(8, momentum=0.5)).train()
    model.operation.momentum = 0.5
    twin = copy.deepcopy(model)
    compiled = torch.compile(model, backend=backend)
    for shift in range(3):
        assert_agrees(compiled, twin, model.x + shift)
    assert torch.allclose(model.operation.running_mean, twin.operation.running_mean, atol=1e-6)


def test_gradients_are_left_to_pytorch(watch):
    model = Between(nn.ReLU())
    compiled = torch.compile(model, backend=backend)
    assert_agrees(compiled, model, model.x)
    with torch.enable_grad():
        with pytest.warns(UserWarning, match="torch.no_grad"):
            result = compiled(model.x)
        got, want = (
            torch.autograd.grad(y.sum(), model.first.weight) for y in (result, model(model.x))
        )
        assert torch.equal(*got, *want)
        torch._dynamo.reset()  # PyTorch 2.6 does not trace again for frozen parameters
        assert_agrees(compiled, model.requires_grad_(False), model.x)
    assert watch.subgraphs == 2


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_other_types_are_left_to_pytorch(watch, dtype):
    model = Between(nn.ReLU()).to(dtype)
    assert_agrees(torch.compile(model, backend=backend), model, model.x.to(dtype))
    assert watch.subgraphs == 0


def test_no_grad_inside_the_model_is_enough(watch):
    model = Between(nn.ReLU())
    with torch.enable_grad():
        run = torch.no_grad()(lambda x: model(x))
        assert_agrees(torch.compile(run, backend=backend, mode="max-autotune"), run, model.x)
    assert watch.subgraphs == 1


def test_derivatives_inside_the_graph():
    model = Between(nn.Upsample(scale_factor=2)).requires_grad_(False)

    def backward(x):
        return torch.func.grad(lambda x: model(x).square().sum())(x)

    def forward(x):
        with forward_ad.dual_level():
            return model(x), forward_ad.unpack_dual(model(forward_ad.make_dual(x, 2 * x))).tangent

    for run in backward, forward, lambda x: torch.func.jvp(model, (x,), (2 * x,)):
        assert_agrees(torch.compile(run, backend=backend), run, model.x)
    model.requires_grad_()
    run = torch.enable_grad()(lambda x: model(x).sum())
    with pytest.warns(UserWarning, match="needs gradients"):
        results = torch.compile(run, backend=backend)(model.x), run(model.x)
    got, want = (torch.autograd.grad(y, model.first.weight) for y in results)
    assert torch.equal(*got, *want)


def test_tangents_pass_through_a_compiled_model():
    model = Between(nn.Upsample(scale_factor=2))
    compiled = torch.compile(model, backend=backend)
    compiled(model.x)
    with forward_ad.dual_level():
        x = forward_ad.make_dual(model.x, 2 * model.x)
        assert torch.equal(*(forward_ad.unpack_dual(run(x)).tangent for run in (compiled, model)))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_change_to_one_element_of_a_plain_kernel_is_noticed(mode):
    compiled = torch.compile(lambda x, kernel: functional.conv2d(x, kernel), backend=backend)
    with mode():
        x, kernel = torch.randn(1, 2, 9, 9), torch.randn(4, 2, 5, 5)
        for _ in range(2):
            kernel.numpy()[0, 0, 0, 1] += 1
            for _ in range(2):
                assert_agrees(compiled, functional.conv2d, x, kernel)


@pytest.mark.parametrize("mode", ["bicubic", "nearest-exact", "nearest"])
def test_other_resizing_is_one_call_of_pytorchs(watch, mode):
    model = Between(nn.Upsample(scale_factor=41 if mode == "nearest" else 2, mode=mode))
    assert_agrees(torch.compile(model, backend=backend), model, model.x)
    assert watch.left == ["patchkern.interpolate.default"]


def test_a_large_cache_is_written_in_place(watch):
    layer, cache = nn.Linear(8, 8), torch.zeros(1000, 8)

    def run(x):
        cache[5:6] = layer(x)
        return cache[:6].sum(0)

    assert_agrees(torch.compile(run, backend=backend), run, torch.randn(1, 8))
    assert watch.left == ["the whole graph"]


def test_an_input_can_still_be_resized():
    model = Between(nn.ReLU())
    torch.compile(model, backend=backend)(model.x)
    assert model.x.untyped_storage().resizable()


def test_a_failure_to_compile_is_a_warning(monkeypatch):
    monkeypatch.setattr("patchkern.torch.hand_over", None)
    model = Between(nn.Upsample(scale_factor=2))
    with pytest.warns(UserWarning, match="leaves a graph to PyTorch"):
        assert_agrees(torch.compile(model, backend=backend), model, model.x)


def random_step(draw, x, earlier):
    """A function of the latest tensor and of an earlier one. It may not suit their shapes."""
    pick, channels, axis = draw.randint, x.shape[1], draw.randint(-4, 3)
    kernel, stride, pad, flag = pick(1, 4), pick(1, 3), pick(0, 2), draw.random() < 0.5
    groups = draw.choice([1, channels])
    geometry = channels, groups * pick(1, 12 // groups + 1), kernel, stride, pad
    pads, order = [pick(-1, 2) for _ in range(4)], draw.sample(range(4), 4)
    border = draw.choice(["constant", "reflect", "replicate"])
    unary = [
        *(nn.Conv2d(*geometry, groups=groups, dilation=pick(1, 2)) for _ in range(3)),
        nn.ConvTranspose2d(*geometry, groups=groups),
        nn.Linear(x.shape[-1], pick(1, 9)),
        settled(nn.BatchNorm2d(channels), torch.randn(9, channels, 1, 1)),
        nn.MaxPool2d(kernel, stride, pad, ceil_mode=flag),
        nn.AvgPool2d(kernel, stride, pad, flag, draw.random() < 0.5),
        nn.Upsample(scale_factor=stride),
        nn.Upsample(scale_factor=draw.uniform(0.4, 2), mode="bilinear", align_corners=flag),
        nn.LayerNorm(x.shape[axis:], eps=0.1),
        nn.GroupNorm(groups, channels, eps=0.1),
        draw.choice([nn.Softmax(axis), nn.PReLU(channels), nn.SiLU(), nn.Hardtanh()]),
        lambda x: functional.pad(x, pads, border),
        lambda x: x.permute(order),
        lambda x: x.reshape([x.shape[a] for a in order]),
        lambda x: x[:, pad::stride, ..., : -1 - pad],
    ]
    binary = [torch.add, torch.mul, lambda x, y: torch.cat([x, y], axis)]
    if draw.random() < 0.3:
        join, other = draw.choice(binary), draw.randrange(earlier)
        return lambda values: join(values[-1], values[other])
    operation = draw.choice(unary)
    return lambda values: operation(values[-1])


@pytest.mark.parametrize("seed", range(20 * int(os.environ.get("PATCHKERN_TEST_SCALE", "1"))))
def test_a_random_graph(watch, seed):
    draw = random.Random(seed)
    x = torch.randn([draw.randint(1, most) for most in (3, 12, 14, 14)])
    values = [x.contiguous(memory_format=draw.choice(FORMATS))]
    first = nn.Conv2d(x.shape[1], 8, 1)
    steps = [lambda values: first(values[0])]
    values.append(steps[0](values))
    while len(steps) < 10:
        with contextlib.suppress(RuntimeError, ValueError):
            step = random_step(draw, values[-1], len(values))
            value = step(values)
            if 0 < value.numel() < 50_000 and value.isfinite().all():
                steps.append(step)
                values.append(value)
    shown = draw.randrange(1, len(values))

    def run(x):
        values = [x]
        for step in steps:
            values.append(step(values))
        return values[1], values[shown], values[-1]

    results = torch.compile(run, backend=backend, fullgraph=True)(values[0])
    for got, want in zip(results, run(values[0]), strict=True):
        torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)
    assert watch.subgraphs > 0
    assert watch.eager_runs == 0


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("before", [lambda x: x, functional.elu], ids=["claimed", "left"])
def test_a_reshape_after_a_batch_norm_of_a_transposed_tensor(before, dynamic):
    first, norm, last = nn.Linear(4, 8), nn.BatchNorm1d(8).eval(), nn.Linear(8, 3)

    def model(x):
        y = norm(before(first(x)).transpose(1, 2))
        return last(y.transpose(1, 2).relu()), y.transpose(1, 2).reshape(-1, 8)

    compiled = torch.compile(model, backend=backend, dynamic=dynamic)
    for length in 5, 5, 7:
        assert_agrees(compiled, model, torch.randn(2, length, 4))
        first.weight.mul_(2)  # so that PyTorch runs the subgraph


def test_a_reshape_after_a_pad_whose_strides_are_traced_wrongly():
    conv = nn.Conv2d(4, 4, 1)

    def model(x):
        padded = functional.pad(x, [1] * 6, "replicate")[:, :4]
        return conv(padded).reshape(2, -1).cos()

    compiled = torch.compile(model, backend=backend)
    for _ in range(2):
        assert_agrees(compiled, model, torch.randn(2, 5, 5, 4).permute(0, 3, 1, 2))
        conv.weight.mul_(2)


@pytest.mark.parametrize("order", [*list(itertools.permutations(range(4)))[::3], (0, 3, 1, 2)])
@pytest.mark.parametrize("channels", [1, 4])
def test_a_batch_norm_gives_the_strides_of_eager_mode(order, channels, watch):
    conv, norm = nn.Conv2d(channels, 2, 1), nn.BatchNorm2d(channels).eval()
    dims = (2, channels, 3, 5)
    x = torch.randn([dims[order.index(axis)] for axis in range(4)]).permute(order)

    def model(x):
        y = norm(x)
        return conv(y), torch.cat([y, y], 1)

    assert torch.compile(model, backend=backend)(x)[1].stride() == model(x)[1].stride()
    assert watch.subgraphs == 1
