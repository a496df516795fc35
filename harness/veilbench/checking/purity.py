"""Finding hooks that are not pure functions of tensors. They still run on a CPU, so these are only warnings."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from veilbench.checking.findings import FAULTS, Code, Finding
from veilbench.checking.stepping import assess, main_hook
from veilbench.checking.values import ordinary, random_scores
from veilbench.core import hooks
from veilbench.core.batch import Batch
from veilbench.core.method import Method
from veilbench.training.faults import one_line

Call = Callable[[Method, Tensor, Batch], Tensor | None]

_EVERY_STEP: dict[str, Call] = {
    "objective": lambda method, scores, batch: hooks.objective(method, scores, batch).minimise,
    "training_step": lambda method, scores, batch: assess(method, scores, batch)[0].minimise,
    "update_state": hooks.next_state,
}
_NOW_AND_THEN: dict[str, Call] = {
    "predict": hooks.predict,
    "initial_state": lambda method, scores, batch: method.initial_state(batch),
}


def _same(first: Tensor | None, second: Tensor | None) -> bool:
    return first is second if first is None or second is None else torch.equal(first, second)


def _tensors(scores: Tensor, batch: Batch) -> dict[str, Tensor]:
    return {"scores": scores} | {f"batch.{name}": x for name, x in vars(batch).items() if isinstance(x, Tensor)}


def _side_effects(method: Method, hook: str, call: Call, labels: Batch) -> Iterator[str]:
    results = []
    for _ in range(2):
        batch = ordinary(labels)
        scores = random_scores(batch)
        seeded = torch.default_generator.manual_seed(0).get_state()
        results.append(call(method, scores, batch))
    untouched = _tensors(random_scores(ordinary(labels)), ordinary(labels))
    if changed := [name for name, value in _tensors(scores, batch).items() if not _same(value, untouched[name])]:
        yield (
            f"{hook} changes {' and '.join(changed)} in place, so later hooks or steps can see the wrong numbers."
            " Make a new tensor: `x = x * 2`, not `x *= 2`"
        )
    if not _same(*results):
        yield (
            f"{hook} gives two results for the same arguments and seed, so its trials do not repeat. Draw random"
            " numbers from torch alone, and keep per-item state with initial_state and update_state"
        )
    elif hook != "training_step" and not torch.equal(seeded, torch.get_rng_state()):
        yield f"{hook} draws random numbers. They are seeded, but differ between a CPU and a GPU"


def _off_the_host(method: Method, hook: str, call: Call, labels: Batch, code: Code) -> Iterator[Finding]:
    """Run a hook on torch's meta device. That has shapes but no values, so a hook that reads a value fails there."""
    batch = ordinary(labels)
    try:
        call(method, random_scores(batch).to("meta"), batch.to("meta"))
    except FAULTS as error:
        where, said = code.origin(error, type(method), hook), str(error).lower()
        if "same device" in said or "expected device" in said:
            text = f"{hook} mixes in a tensor made on the CPU, which fails on a GPU. Pass `device=` where it is made"
            yield Finding("warning", text, where)
        elif "to numpy" in said:
            yield Finding("warning", f"{hook} hands a tensor to NumPy, which fails on a GPU. Use torch", where)
        elif hook in _EVERY_STEP:
            text = (
                f"{hook} reads a value back from the device (.item(), boolean indexing or `if` on a tensor), so a GPU"
                " must stop and wait at every step. Use torch.where, relu and masked means"
            )
            yield Finding("warning", text, where)


def _packing(method: Method, labels: Batch, code: Code) -> Iterator[Finding]:
    batch = ordinary(labels)
    try:
        torch.func.vmap(lambda scores: hooks.objective(method, scores, batch))(random_scores(batch).repeat(2, 1, 1))
    except FAULTS as error:
        why = one_line(error).split(". ")[0]
        text = f"objective cannot be batched, so its trials get no packing and train one by one ({why})"
        yield Finding("warning", text, code.origin(error, type(method), "objective"))


def check_purity(method: Method, labels: Batch, code: Code) -> Iterator[Finding]:
    for hook, call in (_EVERY_STEP | _NOW_AND_THEN).items():
        if not hooks.defines(method, hook) or (hook == "objective" and main_hook(method) != hook):
            continue
        for text in _side_effects(method, hook, call, labels):
            yield Finding("warning", text, code.definition(type(method), hook))
        yield from _off_the_host(method, hook, call, labels, code)
    if labels.state is None and main_hook(method) == "objective":  # no other is ever packed
        yield from _packing(method, labels, code)
