"""The steps of `action.yml` and `comment/action.yml`, for GitHub Actions."""
