import pytest


@pytest.fixture(params=["s3", "az"])
def bucket(request, open_bucket):
    return open_bucket(request.param)


@pytest.fixture
def s3(open_bucket):
    return open_bucket("s3")
