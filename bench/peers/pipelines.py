"""Compile a Halide pipeline with each autoscheduler: pipelines.py blur-256x256-2 FOLDER

The first argument is the pipeline, the rows and columns of its first input, and the threads.
FOLDER gets one library for each autoscheduler that can schedule it. bench/suites/halide.lua has
the same pipelines in te. Halide lists axes from the innermost.
"""

import re
import subprocess
import sys
from pathlib import Path

import halide as hl

# Anderson2021, the other one that Halide ships, is only for GPUs.
AUTOSCHEDULERS = ["Adams2019", "Mullapudi2016", "Li2018"]
STENCIL_STAGES = 4

x, y = hl.Var("x"), hl.Var("y")


def fix_shape(buffer, extents):
    """Promise what our side knows too: the exact shape, compact and aligned."""
    stride = 1
    for axis, extent in enumerate(extents):
        buffer.dim(axis).set_bounds(0, extent).set_stride(stride)
        stride *= extent
    buffer.set_host_alignment(64)


def placeholder(name, *extents):
    image = hl.ImageParam(hl.Float(32), len(extents), name)
    image.set_estimates([hl.Range(0, extent) for extent in extents])
    fix_shape(image, extents)
    return image


def compute(axes, value):
    func = hl.Func()
    func[axes] = value
    return func


def total(axes, term):
    func = compute(axes, hl.f32(0))
    func[axes] += term
    return func


def over(*extents):
    return hl.RDom([hl.Range(0, extent) for extent in extents])


# Each gives the output, its extents, and any further inputs.


def blur(a, rows, columns):
    third = hl.f32(1 / 3)
    across = compute((x, y), (a[x, y] + a[x + 1, y] + a[x + 2, y]) * third)
    down = compute((x, y), (across[x, y] + across[x, y + 1] + across[x, y + 2]) * third)
    return down, [columns - 2, rows - 2]


def stencil(a, rows, columns):
    for _ in range(STENCIL_STAGES):
        around = a[x + 1, y] + a[x, y + 1] + a[x + 2, y + 1] + a[x + 1, y + 2]
        a = compute((x, y), a[x + 1, y + 1] * hl.f32(0.5) + around * hl.f32(0.125))
    return a, [columns - 2 * STENCIL_STAGES, rows - 2 * STENCIL_STAGES]


def softmax(a, rows, columns):
    r = over(columns)
    largest = compute((y,), hl.Float(32).min())
    largest[y] = hl.max(largest[y], a[r.x, y])
    power = compute((x, y), hl.exp(a[x, y] - largest[y]))
    return compute((x, y), power[x, y] / total((y,), power[r.x, y])[y]), [columns, rows]


def layer_norm(a, rows, columns):
    gain, bias, r = placeholder("gain", columns), placeholder("bias", columns), over(columns)
    mean = compute((y,), total((y,), a[r.x, y])[y] / columns)
    squares = total((y,), (a[r.x, y] - mean[y]) * (a[r.x, y] - mean[y]))
    scale = compute((y,), 1 / hl.sqrt(squares[y] / columns + hl.f32(1e-5)))
    normal = compute((x, y), (a[x, y] - mean[y]) * scale[y] * gain[x] + bias[x])
    return normal, [columns, rows], gain, bias


def sum_rows(a, rows, columns):
    return compute((y,), total((y,), a[over(columns).x, y])[y]), [rows]


def sum_columns(a, rows, columns):
    return compute((x,), total((x,), a[x, over(rows).x])[x]), [columns]


def sum_all(a, rows, columns):
    # In two steps: one long sum has no axis for Adams2019 or Mullapudi2016 to vectorize.
    partial, _ = sum_columns(a, rows, columns)
    return compute((x,), total((x,), partial[over(columns).x])[x]), [1]


def transpose(a, rows, columns):
    return compute((x, y), a[y, x]), [rows, columns]


PIPELINES = [blur, stencil, softmax, layer_norm, sum_rows, sum_columns, sum_all, transpose]


def compile_library(define, rows, columns, threads, autoscheduler, folder):
    a = placeholder("a", columns, rows)
    output, extents, *others = define(a, rows, columns)
    output.set_estimates([hl.Range(0, extent) for extent in extents])
    fix_shape(output.output_buffer(), extents)
    # Without LLVM's loop passes, a sum along a row would stay scalar.
    target = hl.Target("host-no_bounds_query-enable_llvm_loop_opt")
    pipeline = hl.Pipeline(output)
    settings = hl.AutoschedulerParams(autoscheduler, {"parallelism": str(threads)})
    pipeline.apply_autoscheduler(target, settings)
    code = folder / f"{autoscheduler}.o"
    pipeline.compile_to_object(str(code), [a, *others], "pipeline", target)
    subprocess.run(["cc", "-shared", code, "-lm", "-o", code.with_suffix(".so")], check=True)
    code.unlink()


def main(case, folder):
    name, *numbers = re.fullmatch(r"(\w+)-(\d+)x(\d+)-(\d+)", case).groups()
    (define,) = [pipeline for pipeline in PIPELINES if pipeline.__name__ == name]
    for autoscheduler in AUTOSCHEDULERS:
        (plugin,) = Path(hl.install_dir()).glob(f"lib*/libautoschedule_{autoscheduler.lower()}.so")
        hl.load_plugin(str(plugin))
        try:
            compile_library(define, *map(int, numbers), autoscheduler, Path(folder))
        except hl.HalideError as error:
            print(f"{autoscheduler} cannot schedule {case}: {error}", file=sys.stderr)


main(*sys.argv[1:])
