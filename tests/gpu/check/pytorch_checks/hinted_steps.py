"""Times a model's step before and after each of its top hints, reads the traces of those steps, and meters one."""

import copy
import json
import pathlib
import re
import statistics
import time

import torch

import roofline.torch
from pytorch_checks import models

TOP_HINTS = 3
TIMED_STEPS = 9


class Step:
    """Both passes of a model, on one batch."""

    def __init__(self, model, batch):
        self.model = model
        self.batch = batch

    def __call__(self):
        self.model.zero_grad()
        loss = self.model(self.batch)
        loss.backward()
        return loss

    def wait(self):
        if self.batch.is_cuda:
            torch.cuda.synchronize(self.batch.device)

    def time_us(self):
        """By the host's clock, with the device idle before and after."""
        self.wait()
        start = time.perf_counter()
        self()
        self.wait()
        return 1e6 * (time.perf_counter() - start)

    def read_trace(self, file):
        with torch.profiler.profile(record_shapes=True) as profiler:
            self()
            self.wait()
        profiler.export_chrome_trace(file)
        return roofline.report_traces(file)

    def measure(self, name):
        loss = self().item()  # which also compiles
        self()
        measured_us = statistics.median(self.time_us() for _ in range(TIMED_STEPS))
        trace = self.read_trace(f"{name}.trace.json")
        print(trace)
        return {"loss": loss, "measured_us": measured_us, "kernel_time_us": trace.kernel_time_us}, trace


def modules_named(model, pattern):
    """The pattern is a hint's place, such as Transformer.layers.*.mlp, where a star is any number."""
    path = re.escape(pattern).replace(r"\*", r"\d+")
    return [module for name, module in model.named_modules(prefix=type(model).__name__) if re.fullmatch(path, name)]


def with_hint(step, hint):
    """A copy of the step with the change that the hint describes, or None if there is no code for that change."""
    model = copy.deepcopy(step.model)
    modules = modules_named(model, hint.change.rpartition(" in ")[2])
    if modules and hint.kind == "fused_attention":
        for module in modules:
            module.fused = True
    elif hint.kind == "fuse":
        torch.compiler.reset()
        model.compile(backend="inductor" if step.batch.is_cuda else "eager", dynamic=False)
    elif hint.kind == "change_layout":
        last = torch.channels_last
        return Step(model.to(memory_format=last), step.batch.to(memory_format=last))
    else:
        return None
    return Step(model, step.batch)


def check_trace(trace, report, measured_us, expect):
    products = ("aten::mm", "aten::addmm", "aten::bmm")
    flops = sum(op.matmul_flops for op in report.ops if op.name in products)
    expect(trace.gemm_flops == flops, f"the trace has {trace.gemm_flops} GEMM FLOPs, and the live model {flops}")
    expect(
        report.floor_us < trace.kernel_time_us < 1.05 * measured_us,
        f"the kernels' {trace.kernel_time_us:.0f} us lie between their floor of {report.floor_us:.0f} and the step",
    )


def check_meter(step, target, report, expect):
    meter = roofline.torch.Meter(target)
    host_us = []
    for _ in range(1 + TIMED_STEPS):
        step.wait()
        start = time.perf_counter()
        with meter:
            step()
        step.wait()
        host_us.append(1e6 * (time.perf_counter() - start))
    share = statistics.median(each.measured_us / us for each, us in zip(meter.steps, host_us[1:], strict=True))
    last = meter.steps[-1]
    least_share = 0.9 if step.batch.is_cuda else 0  # a CPU's step is short, and shares its cores with other work
    expect(least_share < share < 1.01, f"the meter's time is {share:.3f} of the host's time around it")
    expect(last.matmul_flops == report.matmul_flops, "the meter counts the matrix FLOPs that analyze does")
    expect(
        0 < last.mfu <= last.roof_share < 1, f"MFU is {last.mfu:.3g}, and the share of the roof {last.roof_share:.3g}"
    )
    return dict(last)


def check(name, device, expect):
    torch.manual_seed(0)
    on_gpu = device.type == "cuda"
    step = Step(*(each.to(device) for each in models.BUILDERS[name](on_gpu)))
    target = roofline.query_device(device.index) if on_gpu else roofline.find_device("h100-sxm")
    report = roofline.torch.analyze(step.model, (step.batch,), device=target, backward=True)
    print(report)

    results = {"device": target.id, "ran_on": str(device), "torch": torch.__version__, "hints": []}
    results["meter"] = check_meter(step, target, report, expect)
    before, trace = step.measure(name)
    results["before"] = before | {"predicted_us": report.predicted_us, "floor_us": report.floor_us}
    expect((trace.kernel_count > 0) == on_gpu, f"the trace has {trace.kernel_count} kernels")
    if trace.kernel_count > 0:
        check_trace(trace, report, before["measured_us"], expect)

    for rank, hint in enumerate(report.hints[:TOP_HINTS], 1):
        result = {"kind": hint.kind, "change": hint.change, "promised_saving_us": hint.saved_us}
        if changed := with_hint(step, hint):
            result |= changed.measure(f"{name}.hint{rank}")[0]
            saved_us = before["measured_us"] - result["measured_us"]
            print(f"{hint.change}: promised {hint.saved_us:.0f} us, and saved {saved_us:.0f}")
            expect(abs(result["loss"] / before["loss"] - 1) < 0.01, f"hint {rank} leaves the loss as it was")
        results["hints"].append(result)
        pathlib.Path(f"{name}.json").write_text(json.dumps(results, indent=1) + "\n")
    expect(any("measured_us" in result for result in results["hints"]), "a top hint was applied")
