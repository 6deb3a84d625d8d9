"""Wrote `v2-rich`, the log that pins rules 2. It is kept to say what is in it.

It carries on from `v1-rich`, so the upgrade and all that it restates are pinned too. It imports
the internals of the commit that added the log; don't update it when they move. In that commit:

    python -m tests.compatibility.make_v2_rich NEW_FOLDER

The real runner writes the log, and only the clock is supplied. Each agent is named for what it
shows.
"""
