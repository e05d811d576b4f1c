from support.commands import capture_error, read_file_lines, read_json, run_tgtda
from support.tables import parse_table


def test_a_study_runs_side_by_side_and_continues(corpus_flags, tmp_path):
    command = ["recipe study", *corpus_flags, "--jobs 2 --seeds 1 --out", tmp_path / "my study"]
    run_tgtda(*command, "--systems baseline")
    model = tmp_path / "my study/baseline-seed1/model.pt"
    modified_time = model.stat().st_mtime_ns
    output = run_tgtda(*command, "--systems baseline 'mine=recommended --dropout 0.05'").stdout
    assert list(parse_table(output)) == ["baseline", "mine"]
    assert model.stat().st_mtime_ns == modified_time
    assert read_json(tmp_path / "my study/mine-seed1/run.json")["settings"]["train"]["--dropout"] == "0.05"
    assert read_file_lines(tmp_path / "my study/results.csv")[0].startswith(
        "corpus,system,seed,bleu,chrf,train_seconds"
    )
    assert "--noise-prob 2.0: must be" in capture_error("tgtda", *command, "--systems 'bad=tgt-da --noise-prob 2'")
