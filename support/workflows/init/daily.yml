# A new Codex can break hooks that nobody touched.
#
# Keep the schedule in this file. In a public repository that has been idle for 60 days, GitHub disables each workflow
# that has one, for pushes too. The Actions tab enables it again.
name: Hooks on the latest Codex

on:
  schedule:
    - cron: "23 6 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  latest:
    uses: "{{workflow}}"
    with:
      codex: latest
    secrets: inherit
