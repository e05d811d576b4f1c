"""A --user-dir that writes down what the model is given, and changes nothing."""

import json
import os

from fairseq.criterions import register_criterion

import fairseq_tgtda.plugin.registry  # noqa: F401
from fairseq_tgtda.plugin.criterion import TgtDACriterion, TgtDACriterionConfig


@register_criterion("spy", dataclass=TgtDACriterionConfig)
class Spy(TgtDACriterion):
    def forward(self, model, sample, reduce=True):
        inputs = sample["net_input"]
        columns = {"source": inputs["src_tokens"], "input": inputs["prev_output_tokens"], "label": sample["target"]}
        with open(f"{os.environ['SPY_FILE']}.{os.environ.get('RANK', 0)}", "a") as file:
            for row, number in enumerate(sample["id"].tolist()):
                seen = {name: [token for token in rows[row].tolist() if token != 1] for name, rows in columns.items()}
                print(json.dumps({"id": number, "training": model.training, **seen}), file=file)
        return super().forward(model, sample, reduce)
