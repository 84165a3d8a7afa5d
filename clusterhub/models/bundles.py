"""Where a debugging bundle is, for as long as it is kept."""

from django.db import models

from clusterhub.models.runs import Run


class Bundle(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="bundle")
    path = models.TextField()  # Under the data folder.
    # `oc` was started, and its namespace and cluster-admin binding are not yet known to be gone.
    needs_clean_up = models.BooleanField(default=False)
