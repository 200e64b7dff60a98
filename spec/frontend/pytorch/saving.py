"""Saves a PyTorch module in each of its formats, as cases for spec/support/conformance.lua."""

import copy
import logging
import sys
import warnings

import torch
from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.jit._trace import trace
from torch.utils._pytree import tree_leaves

from conformance import Case

warnings.filterwarnings("ignore")
logging.disable(logging.WARNING)
torch.manual_seed(0)
torch.set_num_threads(1)
torch.set_grad_enabled(False)


class Function(torch.nn.Module):
    """A function of up to four tensors."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, a, b=None, c=None, d=None):
        return self.function(*[x for x in (a, b, c, d) if x is not None])


def arrays(values):
    def array(value):
        if isinstance(value, torch.Tensor):
            return (value.int_repr() if value.is_quantized else value).detach().numpy().copy()
        return value

    return [array(value) for value in tree_leaves(values) if value is not None]


def write(form, module, inputs, path, dynamic=None):
    """`form` is "export", "core" (decomposed to core ATen), "trace", "frozen" or "script"."""
    inputs = copy.deepcopy(inputs)
    if form == "script":
        script(module).save(path)
    elif form == "frozen":
        freeze(trace(module, inputs, check_trace=False).eval()).save(path)
    elif form == "trace":
        trace(module, inputs, check_trace=False, strict=False).save(path)
    else:
        program = torch.export.export(module, inputs, dynamic_shapes=dynamic)
        program.example_inputs = None
        torch.export.save(program.run_decompositions() if form == "core" else program, path)


def save(root, name, module, *runs, forms="export core trace", dynamic=None, **options):
    """Each run is a tuple of inputs. The expected outputs are those of the module in Python."""
    module = module.eval() if isinstance(module, torch.nn.Module) else Function(module)
    for form in forms.split():
        case = Case(root, f"{name}.{form}")
        file = "model.pt2" if form in ("export", "core") else "model.pt"
        write(form, copy.deepcopy(module), runs[0], case.path(file), dynamic)
        running = copy.deepcopy(module)
        for inputs in runs:
            case.add_run(arrays(inputs), arrays(running(*copy.deepcopy(inputs))))
        case.finish(file, **options)


def case(name, function, *inputs, **options):
    """One run, in the folder that the command line names."""
    save(sys.argv[1], name, function, inputs, **options)


def each(names, *args):
    return tuple(getattr(torch, name)(*args) for name in names.split())


def ints(low, high, *shape):
    return torch.randint(low, high, shape)
