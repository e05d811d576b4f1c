"""The paper's recipes, scaled down, on files laid out like the real corpora."""

import io
import json
import re
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from support.commands import (
    LAYERS,
    SHARED,
    SMALL_RUN,
    assert_same_weights,
    capture_error,
    needs_shared_data,
    read_file_lines,
    read_json,
    run_tgtda,
)

from fairseq_tgtda.storage import checkpoints
from fairseq_tgtda.utils.files import write_lines

SHORT_OUTPUT = "--generate-flags '--max-len-a 0 --max-len-b 4'"


@pytest.fixture
def server(monkeypatch):
    """Serves `server.files` on loopback, and notes each request's path and range."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            httpd.requests.append((self.path, start))
            body = httpd.files.get(self.path)
            if body is None:
                return self.send_error(404)
            self.send_response(206 if start else 200)
            if start:
                self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
            self.send_header("Content-Length", str(len(body) - start))
            self.end_headers()
            self.wfile.write(body[start:])

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests, httpd.url = {}, [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield httpd
        httpd.shutdown()


def format_sgml(*versions):
    documents = (
        f'<doc docid="d" sysid="r{number}">\n'
        + "".join(f'<seg id="{index}">{line}</seg>\n' for index, line in enumerate(text, 1))
        + "</doc>\n"
        for number, text in enumerate(versions)
    )
    return f"<set>\n{''.join(documents)}</set>\n"


def join_lines(text):
    return "".join(line + "\n" for line in text)


def build_archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture
def sample(text):
    """Real sentences if the shared data exists, and synthetic ones otherwise."""

    def read_first_lines(name, count):
        return read_file_lines(
            SHARED / name if SHARED.is_dir() else text / f"train.{'en' if name[-2:] == 'en' else 'xx'}"
        )[:count]

    return read_first_lines


def test_wmt14_downloads_resumes_and_prints_the_published_bleu(server, sample, tmp_path):
    def build_pair(prefix, name, start, stop):
        return {
            f"{prefix}.{language}": join_lines(sample(f"wmt-en-de/{name}.{language}", stop)[start:])
            for language in ("en", "de")
        }

    test = {
        f"test-full/newstest2014-deen-{role}.sgm": format_sgml(sample(f"wmt-en-de/newstest2014.{role[-2:]}", 9))
        for role in ("src.en", "ref.de")
    }
    server.files = {
        "/wmt13/training-parallel-europarl-v7.tgz": build_archive(
            build_pair("training/europarl-v7.de-en", "sample10k.tok", 0, 100)
        ),
        "/wmt13/training-parallel-commoncrawl.tgz": build_archive(
            build_pair("commoncrawl.de-en", "sample10k.tok", 100, 200)
        ),
        "/wmt14/training-parallel-nc-v9.tgz": build_archive(
            build_pair("training/news-commentary-v9.de-en", "sample10k.tok", 200, 300)
        ),
        "/wmt14/dev.tgz": build_archive(build_pair("dev/newstest2013", "newstest2013", 0, 8)),
        "/wmt14/test-full.tgz": build_archive(test),
    }
    (tmp_path / "downloads/wmt14").mkdir(parents=True)
    (tmp_path / "downloads/wmt14/dev.tgz.partial").write_bytes(server.files["/wmt14/dev.tgz"][:100])
    flags = f"--system src-da {SMALL_RUN} --max-tokens 500 {SHORT_OUTPUT}"
    output = run_tgtda("recipe wmt14_en_de --mirror", server.url, flags, "--out", tmp_path / "run").stdout
    assert ("/wmt14/dev.tgz", 100) in server.requests
    assert "27.22" in output and "tok:none" in output
    report = read_json(tmp_path / "run/data/settings.json")["report"]
    assert report["pairs"] + sum(report["dropped"].values()) == 300
    assert len(read_file_lines(tmp_path / "run/test.hyp")) == 9
    assert float(read_json(tmp_path / "run/run.json")["settings"]["train"]["--lr"]) == pytest.approx(
        2 / (512 * 8000) ** 0.5, rel=1e-4
    )

    run_tgtda("recipe wmt14_en_de --prepare-only --data", tmp_path / "downloads/wmt14", "--out", tmp_path / "local/run")
    assert read_file_lines(tmp_path / "local/run/data/train.de") == read_file_lines(tmp_path / "run/data/train.de")


def test_nist_scores_five_sets_with_four_references(sample, tmp_path):
    chinese, english = (sample(f"tatoeba-zh-en/train.{language}", 300) for language in ("zh", "en"))
    files = {"train.zh": join_lines(chinese), "train.en": join_lines(english)}
    for number in (2, 3, 4, 5, 6, 8):
        source, references = chinese[:number], [english[shift : shift + number] for shift in range(4)]
        if number % 2:
            files |= {f"nist0{number}.zh.sgm": format_sgml(source), f"nist0{number}.en.sgm": format_sgml(*references)}
        else:
            files[f"nist0{number}.zh"] = join_lines(source)
            files |= {f"nist0{number}.en{index}": join_lines(text) for index, text in enumerate(references)}
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="gb18030")
    flags = (
        f"--encoding gb18030 --model rnnsearch --embed-dim 8 --hidden-size 8 --maxout-size 8 --epochs 2 {SHORT_OUTPUT}"
    )
    result = run_tgtda("recipe nist_zh_en --data", tmp_path, flags, "--out", tmp_path / "run")
    assert all(word in result.stdout for word in ("37.28", "nrefs:4", "case:lc", "nist08", "mean"))
    assert result.stdout.count("dev BLEU") == 2
    assert [each["lines"] for each in read_json(tmp_path / "run/scores.json")["sets"].values()] == [6, 2, 3, 4, 5, 8]
    assert read_file_lines(tmp_path / "run/data/codes.zh") != read_file_lines(tmp_path / "run/data/codes.en")
    assert "has no model like" in capture_error("tgtda export", tmp_path / "run")


def test_the_paper_preset_selects_by_dev_bleu(demo, tmp_path):
    out = shutil.copytree(demo, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoint_*_*.pt", "scores.json"))
    (out / "run.json").write_text(json.dumps(read_json(demo / "run.json") | {"pick": "dev_bleu"}))
    good = (out / "checkpoints/checkpoint_last.pt").rename(out / "checkpoints/checkpoint_2_20.pt")
    corrupted = checkpoints.load_checkpoint(good)
    for name in ("checkpoint_1_10.pt", "checkpoint_last.pt"):  # so neither the first nor the last is right
        for layer in (0, 1):
            corrupted["model"][f"decoder.layers.{layer}.encoder_attn.out_proj.weight"] /= 20
        torch.save(corrupted, out / "checkpoints" / name)
    shutil.copy(out / "checkpoints/checkpoint_last.pt", out / "checkpoints/checkpoint_best.pt")
    (out / "dev").mkdir()
    (out / "dev/checkpoint_last.hyp").write_text("the user's file")
    (out / "synthetic/notes.txt").write_text("the user's file")
    bleu = dict(re.findall(r"(checkpoint\w+): dev BLEU (.*)", run_tgtda("recipe demo --out", out).stdout))
    assert len(bleu) == 3 and sorted(map(float, bleu.values()))[1] < float(bleu["checkpoint_2_20"])
    assert_same_weights(out / "model.pt", demo / "model.pt")
    assert read_json(out / "scores.json")["dev_bleu"] == float(bleu["checkpoint_2_20"])
    assert [path.read_text() for path in (*out.glob("dev/*"), out / "synthetic/notes.txt")] == ["the user's file"] * 2


def test_multi30k_refuses_a_file_that_is_not_upstreams(server, tmp_path):
    command = ["tgtda recipe multi30k --mirror", server.url, "--out", tmp_path / "run"]
    assert "could not download" in capture_error(*command)
    server.files["/tok/train.lc.norm.tok.de"] = b"something else\n"
    assert "checksum" in capture_error(*command)


@needs_shared_data
def test_multi30k_downloads_and_prepares(server, tmp_path):
    server.files = {f"/tok/{path.name}": path.read_bytes() for path in (SHARED / "multi30k/tok").iterdir()}
    run_tgtda("recipe multi30k --prepare-only --limit 500 --mirror", server.url, "--out", tmp_path / "run")
    assert [len(read_file_lines(tmp_path / f"run/data/{name}.de")) for name in ("train", "valid", "test")] == [
        500,
        1014,
        1000,
    ]


def test_back_translation_trains_on_the_union_and_keeps_the_test_set_unseen(corpus_flags, text, tmp_path):
    flags = f"{LAYERS} --max-update 150 --max-tokens 400 --system tgt-da"
    run_tgtda("recipe backtranslation", *corpus_flags, flags, "--mono", text / "valid.xx", "--out", tmp_path)
    reverse, forward = (read_json(tmp_path / name / "data/settings.json")["report"] for name in ("reverse", "forward"))
    read = [report["pairs"] + sum(report["dropped"].values()) for report in (reverse, forward)]
    assert read[1] == read[0] + 12 and forward["pairs"] > reverse["pairs"] + 6
    assert read_file_lines(tmp_path / "reverse/data/raw/test.en") == read_file_lines(
        tmp_path / "forward/data/raw/test.en"
    )
    assert read_json(tmp_path / "forward/scores.json")["system"] == "back-translation"


def test_lines_that_a_reverse_model_was_trained_on_are_counted_and_not_tuned_on(demo, tmp_path):
    """The demo serves as the reverse model, so this corpus is xx-en."""
    for language in ("en", "xx"):
        seen, unseen = (read_file_lines(demo / f"synthetic/{name}.{language}") for name in ("train", "valid"))
        write_lines(tmp_path / f"train.{language}", unseen[:180])
        write_lines(tmp_path / f"dev.{language}", seen[:17] + unseen[180:183])
        write_lines(tmp_path / f"test.{language}", seen[17:21] + unseen[183:189])
    write_lines(tmp_path / "mono", unseen_english := read_file_lines(demo / "synthetic/test.en")[:5])
    files = ["--train train --valid dev --test test --mono mono --reverse-model", demo]
    output = run_tgtda("recipe backtranslation -s xx -t en", *files, SMALL_RUN, "--out run", cwd=tmp_path).stdout
    assert read_file_lines(tmp_path / "run/synthetic/pairs.en") == unseen_english
    sets = read_json(tmp_path / "run/forward/scores.json")["sets"]
    assert [(each["lines_in_training"], each["training_text_known"]) for each in sets.values()] == [
        (17, True),
        (4, True),
    ]
    assert "17 of 20 lines are in the training text" in output and "4 of 10 lines are in the training text" in output
    assert "valid: fewer than 50 lines are outside the training text; not tuned" in output
    assert "valid, beam 5" not in output
