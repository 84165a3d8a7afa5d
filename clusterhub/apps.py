from django.apps import AppConfig


class ClusterHubConfig(AppConfig):
    name = "clusterhub"
    default_auto_field = "django.db.models.BigAutoField"
