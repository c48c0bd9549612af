"""What the GitHub App needs."""

PERMISSIONS = {
    "checks": "write",
    "contents": "read",
    "issues": "write",
    "metadata": "read",
    "pull_requests": "write",
}
EVENTS = ("check_run", "issue_comment", "issues", "pull_request")


def manifest(public_url: str, redirect_url: str) -> dict[str, object]:
    return {
        "name": "passblame",
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook"},
        "redirect_url": redirect_url,
        "public": False,
        "default_permissions": PERMISSIONS,
        "default_events": EVENTS,
    }
