from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from clusterhub.models import Role
from clusterhub.services.actors import Actor
from clusterhub.services.alerts import receivers
from clusterhub.web.pages import action, ask, page


@page(Role.ADMIN)
def alerts(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "receivers": receivers.list_receivers.call(actor, {"limit": 500}),
        "alerts": ask(request, actor, receivers.list_alerts),
    }
    return render(request, "settings/alerts.html", context)


urlpatterns = [
    path("settings/alerts", alerts, name="alerts"),
    path("settings/receivers", action(receivers.add_receiver), name="add-receiver"),
    path("settings/receivers/<id>/test", action(receivers.try_receiver), name="try-receiver"),
    path("settings/receivers/<id>/remove", action(receivers.remove_receiver), name="remove-receiver"),
]
