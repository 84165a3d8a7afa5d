"""Pages and websockets. Each module lists the `urlpatterns` of one feature."""
