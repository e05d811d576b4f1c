"""fairseq's Adam step, by torch's fused kernel on fairseq's own state, so that checkpoints stay the same."""

import math
from collections import defaultdict
from typing import Any

import torch
from fairseq.optim.adam import Adam, FairseqAdam
from torch.optim.adamw import adamw


def is_plain_adam(optimizer: Any) -> bool:
    """Return True if `optimizer` is fairseq's Adam, without a wrapper and without apex."""
    return type(optimizer) is FairseqAdam and type(optimizer.optimizer) is Adam


@torch.no_grad()
def step_fused_adam(optimizer: FairseqAdam) -> None:
    """Take the step of `optimizer`, which `is_plain_adam`."""
    states = optimizer.optimizer.state
    for group in optimizer.param_groups:
        by_step = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                state = states[weight]
                if not state:
                    state.update(step=0, exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
                state["step"] += 1
                by_step[int(state["step"])].append(weight)
        beta1, beta2 = group["betas"]
        for step, weights in by_step.items():
            adamw(
                weights,
                [weight.grad for weight in weights],
                [states[weight]["exp_avg"] for weight in weights],
                [states[weight]["exp_avg_sq"] for weight in weights],
                [],
                list(torch.full((len(weights),), step - 1.0)),
                fused=True,
                amsgrad=False,
                beta1=beta1,
                beta2=beta2,
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                # fairseq adds epsilon before the bias correction, and torch after.
                eps=group["eps"] / math.sqrt(1 - beta2**step),
                maximize=False,
            )
