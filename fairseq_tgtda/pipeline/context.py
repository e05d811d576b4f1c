"""What the stages of one run share."""

from dataclasses import dataclass
from functools import cached_property

from ..config.flags import Flags, is_checksum, select_transient_flags
from ..config.run import RunConfig, Step
from ..data.contamination import Contamination, find_contaminated_lines
from ..errors import UserError
from ..evaluation.score import Scorer
from ..storage.run_directory import RunDirectory
from ..storage.run_manifest import RunManifest
from ..text.corpus import Direction, PreparedCorpus
from ..text.processor import TextProcessor


@dataclass(frozen=True)
class RunContext:
    config: RunConfig  # what this command requests
    directory: RunDirectory
    corpus: PreparedCorpus
    manifest: RunManifest  # what the run was begun with

    @cached_property
    def processors(self) -> dict[str, TextProcessor]:
        """The text processing of each dev and test set, by the set's name. Sets of one direction share it."""
        by_direction = {direction: TextProcessor(self.corpus, direction) for direction in self.corpus.directions}
        return {name: by_direction[self.corpus.get_set_direction(name)] for name in self.corpus.list_sets()}

    @cached_property
    def contamination(self) -> dict[str, Contamination]:
        """The lines of each dev and test set that a training text holds, by the set's name."""
        other_models = [self.config.synthetic_source_model] if self.config.synthetic_source_model else []
        return {name: find_contaminated_lines(self.corpus, name, other_models) for name in self.corpus.list_sets()}

    def build_scorer(self, direction: Direction) -> Scorer:
        """Return the run's scorer for the target language of `direction`."""
        scoring = self.manifest.scoring
        return Scorer(direction[1], scoring.multi_bleu, scoring.lowercase, scoring.moses)

    def resolve_flags(self, step: Step) -> Flags:
        """Return the stored flags of `step`, with this command's input files and transient flags."""
        command_flags, stored_flags = self.config.get_passthrough_flags(step), self.manifest.flags[step]
        flags = {}
        for name, value in stored_flags.items():
            if is_checksum(value) and name not in command_flags:
                raise UserError(f"{self.directory.path} was begun with a file for {name}: give it again")
            flags[name] = command_flags[name] if is_checksum(value) else value
        for name in select_transient_flags(stored_flags):  # a run directory must not supply --user-dir
            del flags[name]
        return flags | select_transient_flags(command_flags)
