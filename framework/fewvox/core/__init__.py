"""What every layer uses: errors, files, clips, bands and stored state."""
