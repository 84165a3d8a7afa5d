from clusterhub.api.routing import Route
from clusterhub.services import audit
from clusterhub.services.access import members, tokens, workspaces

routes = [
    Route("GET", "/workspace", workspaces.get_workspace),
    Route("POST", "/workspaces", workspaces.create_workspace, status=201),
    Route("POST", "/environments", workspaces.create_environment, status=201),
    Route("GET", "/members", members.list_members),
    Route("POST", "/invitations", members.invite_member, status=201),
    Route("PATCH", "/members/{username}", members.change_member),
    Route("DELETE", "/members/{username}", members.remove_member),
    Route("POST", "/members/{username}/password-reset", members.reset_password, status=201),
    Route("GET", "/tokens", tokens.list_tokens),
    Route("POST", "/tokens", tokens.create_token, status=201),
    Route("DELETE", "/tokens/{id}", tokens.revoke_token),
    Route("GET", "/audit", audit.list_audit_entries),
]
