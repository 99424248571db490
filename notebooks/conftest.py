"""nbval compares the rounded plain text of each output: not its HTML, and not progress bars."""


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html", "stderr")
