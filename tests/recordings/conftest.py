import pytest


@pytest.fixture
def write_table(tmp_path):
    """Return a function that writes str or bytes to table.csv and returns its path."""

    def write_content(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content
