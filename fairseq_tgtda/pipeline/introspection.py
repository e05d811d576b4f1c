"""Asks fairseq what flags mean and how many batches they give, so that no estimate can be wrong."""

import contextlib
from argparse import Namespace
from typing import NoReturn

from fairseq import options, tasks, utils

from ..config.flags import Flags, format_arguments
from ..config.run import Step
from ..config.schedule import EpochLayout
from ..errors import UserError
from ..plugin import registry  # noqa: F401
from ..storage.run_directory import RunDirectory


def _raise_user_error(message: str) -> NoReturn:
    raise UserError(message)


def parse_with_fairseq(step: Step, flags: Flags) -> Namespace:
    """Return `flags` as the fairseq command of `step` parses them, with all defaults."""
    parser = options.get_training_parser() if step is Step.TRAIN else options.get_generation_parser()
    parser.error = _raise_user_error
    return options.parse_args_and_arch(parser, ["bin", *format_arguments(flags)])


def measure_epoch(run: RunDirectory, args: Namespace) -> EpochLayout:
    """Return how fairseq-train, given `args`, divides the binarized training set of `run` into updates."""
    with contextlib.chdir(run.path):  # fairseq would split an absolute data path at any colon
        task = tasks.setup_task(args)
        task.load_dataset(args.train_subset, combine=True)
    batches = task.get_batch_iterator(
        task.dataset(args.train_subset),
        max_tokens=args.max_tokens,
        max_sentences=args.batch_size,
        max_positions=utils.resolve_max_positions(task.max_positions(), args.max_tokens),
        ignore_invalid_inputs=True,
        required_batch_size_multiple=args.required_batch_size_multiple,
        num_shards=args.distributed_world_size,
    )
    if min(args.update_freq) < 1:
        raise UserError("--update-freq must be 1 or more")
    layout = EpochLayout(len(batches), tuple(args.update_freq), args.skip_remainder_batch)
    if layout.updates_per_epoch < 1:
        raise UserError("these batch options leave no pair to train on: raise --max-tokens")
    return layout
