"""`--bpe tgtda`: lets `fairseq-interactive` and `from_pretrained` take raw text, processed as in training."""

from dataclasses import dataclass
from pathlib import Path

from fairseq.data.encoders import register_bpe
from fairseq.dataclass import FairseqDataclass

from ..text.corpus import PreparedCorpus
from ..text.processor import TextProcessor
from .options import define_option


@dataclass
class RawTextConfig(FairseqDataclass):
    tgtda_folder: str = define_option(
        ".", "run directory, prepared corpus or exported model whose text processing to use"
    )
    tgtda_direction: str = define_option("", "SOURCE-TARGET, if the model has several directions")


@register_bpe("tgtda", dataclass=RawTextConfig)
class RawTextEncoder(TextProcessor):
    def __init__(self, cfg: RawTextConfig) -> None:
        corpus, (source, _, target) = PreparedCorpus(Path(cfg.tgtda_folder)), cfg.tgtda_direction.partition("-")
        super().__init__(corpus, corpus.find_direction(source or None, target or None))
