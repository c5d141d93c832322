import os

# The saved outputs show times in UTC, and the kernels inherit this.
os.environ["TZ"] = "UTC"
