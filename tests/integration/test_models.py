import math
from argparse import Namespace

import pytest
import torch
from fairseq.data import Dictionary
from fairseq.models import ARCH_CONFIG_REGISTRY
from fairseq.ngram_repeat_block import NGramRepeatBlock
from support.commands import GREEDY, PLUGIN, read_json, run_command, run_tgtda, run_training

from fairseq_tgtda.models.rnnsearch import AdditiveAttention, GatedUnit
from fairseq_tgtda.plugin.options import TgtDAConfig
from fairseq_tgtda.plugin.task import TgtDATask
from fairseq_tgtda.storage import checkpoints


def build_model(arch, source, target, **sizes):
    dictionaries = Dictionary(), Dictionary()
    for dictionary, size in zip(dictionaries, (source, target), strict=True):
        for index in range(size - 4):
            dictionary.add_symbol(str(index))
    args = Namespace(arch=arch, criterion=None, **sizes)
    ARCH_CONFIG_REGISTRY[arch](args)
    return TgtDATask(TgtDAConfig(), *dictionaries).build_model(args)


@pytest.mark.parametrize(
    ("arch", "source", "target", "millions"),
    [
        ("tgtda_transformer_base", 33_663, 33_663, 61.4),
        ("tgtda_transformer_base", 30_587, 19_877, 70.0),
        ("tgtda_transformer_tiny", 9_712, 9_712, 2.6),
        ("tgtda_rnnsearch", 33_663, 33_663, 65.9),
        ("tgtda_rnnsearch", 30_587, 19_877, 69.5),
        ("tgtda_lstm_attention", 33_663, 33_663, 70.7),
        ("tgtda_lstm_attention", 30_587, 19_877, 107.4),
    ],
)
def test_parameter_counts_are_the_documented_ones(arch, source, target, millions):
    model = build_model(arch, source, target, share_all_embeddings=source == target)
    kept = checkpoints.get_model_weights({"model": dict(model.named_parameters())})
    assert round(sum(weight.numel() for weight in kept.values()) / 1e6, 1) == millions


def set_weights(module, **values):
    module.load_state_dict({name.replace("__", "."): torch.tensor(value) for name, value in values.items()})


def test_attention_is_bahdanaus_formula():
    attention = AdditiveAttention(1, 2)
    set_weights(attention, query__weight=[[2.0]], key__weight=[[1.0, -1.0]], key__bias=[0.0], score=[3.0])
    annotations = torch.tensor([[[1.0, 0.0], [0.0, 2.0], [9.0, 9.0]]])
    padding = torch.tensor([[False, False, True]])
    context, weights = attention(torch.tensor([[0.5]]), attention.key(annotations), annotations, padding)
    first = 1 / (1 + math.exp(3 * math.tanh(1 - 2) - 3 * math.tanh(1 + 1)))
    assert weights[0].tolist() == pytest.approx([first, 1 - first, 0], abs=1e-6)
    assert context[0].tolist() == pytest.approx([first, 2 * (1 - first)], abs=1e-6)


def test_the_reset_gate_acts_before_the_recurrent_product():
    unit = GatedUnit(1, 2)
    unit.gates.weight.data.zero_()
    set_weights(unit.proposal, weight=[[0.0, 1.0], [1.0, 0.0]])
    # Update gates of a half; the first reset gate open and the second shut.
    state = unit(torch.tensor([[0.0, 0.0, 50.0, -50.0, 0.0, 0.0]]), torch.tensor([[0.4, 0.8]]))
    assert state[0].tolist() == pytest.approx([0.2, 0.4 + math.tanh(0.4) / 2])


def test_rnnsearch_decodes_step_by_step_as_in_one_pass_and_ignores_padding():
    model = build_model("tgtda_rnnsearch", 20, 20, embed_dim=6, hidden_size=8, maxout_size=5).eval()
    source, previous = torch.tensor([[5, 6, 7, 2], [1, 1, 8, 2]]), torch.tensor([[2, 9, 10, 11], [2, 12, 13, 14]])
    whole, extra = model(source, None, previous)
    torch.testing.assert_close(model(torch.tensor([[8, 2, 1]]), None, previous[1:])[0], whole[1:])

    encoded, state, order = model.encoder(source), {}, torch.arange(2)
    for step in range(4):
        torch.testing.assert_close(
            model.decoder(previous[order, : step + 1], encoded, state)[0][:, 0], whole[order, step]
        )
        swap = torch.tensor([1, 0])
        model.decoder.reorder_incremental_state_scripting(state, swap)
        encoded, order = model.encoder.reorder_encoder_out(encoded, swap), order[swap]

    # Attention is asked by the previous state, so it cannot depend on the token being read.
    other = model(source, None, previous.index_fill(1, torch.tensor([2]), 19))[1]["attn"][0]
    assert other[:, 2].equal(extra["attn"][0][:, 2]) and not other[:, 3].equal(extra["attn"][0][:, 3])


@pytest.mark.parametrize("model", ["lstm", "rnnsearch"])
def test_the_recurrent_models_learn_the_demo_corpus(tmp_path, model):
    run_tgtda("recipe demo --max-update 250 --model", model, GREEDY, "--out", tmp_path)
    assert read_json(tmp_path / "scores.json")["bleu"] > 80


def parse_output_rows(output, kind):
    return [line.split("\t")[1:] for line in output.splitlines() if line.startswith(f"{kind}-")]


def test_the_mask_is_never_generated_even_by_a_model_that_prefers_it(data, tmp_path):
    run_training(data, tmp_path, "--max-update 1")
    checkpoint = checkpoints.load_checkpoint(tmp_path / "checkpoint_last.pt")
    checkpoint["model"]["decoder.layer_norm.bias"] += 1
    checkpoint["model"]["decoder.output_projection.weight"][0] = 5
    checkpoints.save_model(checkpoint, tmp_path / "model.pt")
    command = [
        "fairseq-generate",
        data,
        "--beam 1 --max-len-b 4 --user-dir fairseq_tgtda --path",
        tmp_path / "model.pt",
    ]

    def count_hidden_tokens(*flags):  # fairseq leaves <s> out of what it prints, but scores it
        output = run_command(*command, *flags).stdout
        return {
            len(p[0].split()) - 1 - len(h[1].split())
            for h, p in zip(parse_output_rows(output, "H"), parse_output_rows(output, "P"), strict=True)
        }

    assert count_hidden_tokens() == {4}
    assert count_hidden_tokens(PLUGIN) == {0}


def test_the_papers_length_penalty_ranks_the_beam(demo):
    output = run_command(
        "fairseq-generate bin", PLUGIN, "--path model.pt --beam 3 --nbest 3 --length-penalty-alpha 0.6", cwd=demo
    ).stdout
    scores = [float(row[0]) for row in parse_output_rows(output, "H")]
    steps = [list(map(float, row[0].split())) for row in parse_output_rows(output, "P")]
    assert len(scores) == 600
    assert scores == pytest.approx([sum(each) / ((5 + len(each)) / 6) ** 0.6 for each in steps], abs=1e-3)
    assert all(scores[index] >= scores[index + 1] >= scores[index + 2] for index in range(0, 600, 3))


def test_a_repeated_ngram_is_blocked_in_a_padded_buffer():
    tokens, blocker = torch.tensor([[2, 5, 6, 7, 5, 1, 1, 1]]), NGramRepeatBlock(2, use_extension=False)
    assert blocker(tokens, torch.zeros(1, 8), 1, 1, 4).isinf().nonzero().tolist() == [[0, 6]]
