"""Parses the tables that `tgtda compare` prints."""

from fairseq_tgtda.evaluation.report import write_report


def parse_table(output):
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in output.splitlines() if line.startswith("|")]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[2:]}


def compare_paths(capsys, *paths, **options):
    write_report(paths, **options)
    parts = capsys.readouterr().out.split("\n\n")
    return {title: parse_table(table) for title, table in zip(parts[::3], parts[1::3], strict=False)}
