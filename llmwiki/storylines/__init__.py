"""Turns, sorted into the threads of work and talk that they belong to. Start at `updater.StorylineUpdater`."""
