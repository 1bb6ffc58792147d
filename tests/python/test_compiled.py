"""What `compiled=True` prices, against byte counts by hand and against the kernels that Inductor schedules."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._inductor import config
from torch._inductor.scheduler import ExternKernelSchedulerNode, NopKernelSchedulerNode

from roofline.torch import Recorder, analyze

H100 = "h100-sxm"
ROWS, COLS = 4096, 2048
MATRIX = 2 * ROWS * COLS


def matrix(cols=COLS, **options):
    return torch.empty(ROWS, cols, dtype=torch.bfloat16, device="meta", **options)


def compiled_bytes(function, *inputs, **options):
    return analyze(function, inputs, device=H100, compiled=True, **options).bytes


def rms_norm(x, weight):
    wide = x.float()
    return weight * (wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)


def test_both_halves_of_a_chunk_are_read():
    def gate(both):
        first, second = both.chunk(2, -1)
        return F.silu(first) * second

    assert compiled_bytes(gate, matrix(2 * COLS)) == 3 * MATRIX


def test_slices_of_a_tensor_that_is_read_whole_are_free():
    def rotate(x):
        first, second = x.chunk(2, -1)
        return x * 2 + torch.cat([-second, first], -1)

    assert compiled_bytes(rotate, matrix()) == 2 * MATRIX


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_result_that_is_returned_and_read_again_is_written(requires_grad):
    x = matrix(requires_grad=requires_grad)

    def recorded(keeps_both):
        with Recorder(H100, compiled=True) as recorder:
            first = x.sigmoid()
            results = (first * first, first.T if keeps_both else None)
            del first
        assert len(results) == 2
        return recorder.report().bytes

    assert (recorded(False), recorded(True)) == (2 * MATRIX, 3 * MATRIX)


def test_the_passes_of_a_norm_are_apart_and_keep_only_its_input():
    weight = torch.empty(COLS, dtype=torch.bfloat16, device="meta")
    gradient_in_and_out = 2 * MATRIX

    def step(x, incoming):
        with torch.enable_grad():
            result = rms_norm(x, weight)
            return result, torch.autograd.grad(result, x, incoming)

    counted = compiled_bytes(step, matrix(requires_grad=True), matrix())
    assert counted == pytest.approx(2 * MATRIX + MATRIX + gradient_in_and_out, rel=0.01)


def put_row(x, index, row):
    x[0] = row[0]
    return x * 2


@pytest.mark.parametrize("write", [put_row, lambda x, index, row: x.index_copy_(0, index, row * 2) * 2])
def test_a_tensor_is_read_whole_after_a_write_to_a_part_of_it(write):
    index, row = torch.empty(1, dtype=torch.long, device="meta"), matrix()[:1]
    assert compiled_bytes(write, matrix(), index, row) == pytest.approx(2 * MATRIX, rel=0.01)


def smoothed(x):
    for _ in range(8):
        x = (x.roll(1, 0) + x.roll(-1, 0)) / 2
    return x


@pytest.mark.parametrize(
    ("function", "passes"),
    [
        (lambda x: x - x.mean(-1, keepdim=True), 2),
        (lambda x: x - x.mean(0), 3),
        (lambda x: x / x.amax(), 3),
        (smoothed, 16),
    ],
    ids=["rows", "columns", "all", "shifts"],
)
def test_a_kernel_ends_where_one_sm_needs_what_others_work_out(function, passes):
    assert compiled_bytes(function, matrix()) == pytest.approx(passes * MATRIX, rel=0.01)


def test_the_optimiser_is_not_compiled():
    with torch.device("meta"):
        layer, x = nn.Linear(4096, 4096), torch.empty(8, 4096)
    with Recorder(H100, compiled=True) as recorder:
        layer(x).sum().backward()
        torch.optim.AdamW(layer.parameters(), foreach=False).step()
    assert "aten::addcdiv_" in [op.name for op in recorder.report().ops]


@pytest.mark.parametrize(("training", "passes"), [(False, 2), (True, 3)])
def test_batch_norm_is_fused_and_in_training_reads_its_input_twice(training, passes):
    with torch.device("meta"):
        block, x = nn.Sequential(nn.BatchNorm2d(64), nn.ReLU(inplace=True)).train(training), torch.empty(32, 64, 56, 56)
    assert compiled_bytes(block, x) == pytest.approx(passes * x.nbytes, rel=0.01)


@pytest.mark.parametrize(("groups", "layout"), [(1, "channels_last"), (8, "channels_first"), (256, "channels_last")])
def test_the_channels_go_last_unless_the_convolutions_have_groups(groups, layout):
    with torch.device("meta"):
        conv, x = nn.Conv2d(256, 256, 3, groups=groups), torch.empty(8, 256, 28, 28)
    assert analyze(conv, x, device=H100, compiled=True).ops[0].layout == layout


class Mlp(nn.Module):
    def __init__(self, width=256):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.up, self.down = nn.Linear(width, 2 * width, bias=False), nn.Linear(width, width, bias=False)

    def forward(self, x):
        gate, up = self.up(rms_norm(x, self.weight)).chunk(2, -1)
        return x + self.down(F.silu(gate) * up)


class Bottleneck(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        layers = [
            (nn.Conv2d(width, width, size, padding="same", bias=False), nn.BatchNorm2d(width), nn.ReLU())
            for size in (1, 3)
        ]
        self.layers = nn.Sequential(*sum(layers, ())[:-1])

    def forward(self, x):
        return F.relu(x + self.layers(x))


def stack(block, *shape):
    return nn.Sequential(block(), block()), torch.randn(shape)


def test_the_hint_to_compile_is_one_and_saves_the_whole_difference():
    with torch.device("meta"):
        model, x = stack(Bottleneck, 256, 32, 56, 56)
    eager, compiled = (analyze(model.half(), x.half(), device=H100, backward=True, compiled=c) for c in (False, True))
    (hint,) = (hint for hint in eager.hints if "torch.compile" in hint.change)
    assert hint.saved_us == pytest.approx(eager.predicted_us - compiled.predicted_us)
    assert compiled.matmul_flops == eager.matmul_flops
    assert compiled.peak_bytes is None
    assert not any("torch.compile" in hint.change for hint in compiled.hints)


def test_compiling_is_not_promised_more_than_the_host_allows():
    weight = torch.empty(512, dtype=torch.bfloat16, device="meta")
    x = torch.empty(8192, 512, dtype=torch.bfloat16, device="meta", requires_grad=True)
    eager, compiled = (analyze(rms_norm, (x, weight), device="l4", backward=True, compiled=c) for c in (False, True))
    (hint,) = (hint for hint in eager.hints if hint.kind == "fuse")
    assert eager.predicted_us - hint.saved_us > max(compiled.predicted_us, 120)


def bytes_of_inductors_kernels(model, x, backward):
    """Of each kernel that it writes itself. On a CPU it would always put the channels last, with copies of its own."""
    sizes = []

    def note(nodes):
        own = (node for node in nodes if not isinstance(node, ExternKernelSchedulerNode | NopKernelSchedulerNode))
        sizes.extend(node.get_read_write_buffers_sizes() for node in own)
        return nodes

    torch.compiler.reset()
    settings = config.patch(_post_fusion_custom_pass=note, force_disable_caches=True, layout_optimization=False)
    with settings, torch.set_grad_enabled(backward):
        result = torch.compile(model)(x)
        if backward:
            result.backward(torch.ones_like(result))
    return sizes


@pytest.mark.filterwarnings("ignore:dynamo_pgo")
@pytest.mark.parametrize("backward", [False, True], ids=["inference", "training"])
@pytest.mark.parametrize(("block", "shape"), [(Mlp, (4, 512, 256)), (Bottleneck, (8, 32, 28, 28))])
def test_the_groups_are_inductors(block, shape, backward):
    model, x = stack(block, *shape)
    ops = analyze(model.train(backward), x, device=H100, backward=backward, compiled=True).ops
    ours = [op.bytes / x.nbytes for op in ops if not op.matmul_flops and op.bytes >= x.nbytes]
    theirs = [size / x.nbytes for size in bytes_of_inductors_kernels(model, x, backward) if size >= x.nbytes]
    if backward:
        assert abs(len(ours) - len(theirs)) <= 1
        assert sum(ours) == pytest.approx(sum(theirs), rel=0.1)
    else:
        assert ours == pytest.approx(theirs, rel=0.02)
