"""What the GitHub App needs."""

PERMISSIONS = {
    "checks": "write",
    "contents": "read",
    "issues": "write",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
}
EVENTS = (
    *("check_run", "check_suite", "issue_comment", "issues", "merge_group"),
    *("pull_request", "pull_request_review", "pull_request_review_comment"),
)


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
