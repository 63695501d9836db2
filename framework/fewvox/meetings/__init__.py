"""`diarize`: who speaks when in whole recordings, by name, and on their transcripts."""
