from xml.etree import ElementTree

from fairseq_tgtda.evaluation.plots import Series, render_line_plot


def test_labels_stay_text_and_equal_plots_give_equal_files():
    labels = ["$5 or $\\bad{", "_private", "<script>&</script>", "中文 ไทย"]
    all_series = [Series(label, [[(1, index), (2, 0.5)], [], [(1, 3)]]) for index, label in enumerate(labels)]
    first, second = (render_line_plot(all_series, title="$a$", x_label="x", y_label="y") for _ in range(2))
    assert first == second
    assert {*labels, "$a$"} <= {element.text for element in ElementTree.fromstring(first).iterfind(".//{*}text")}
