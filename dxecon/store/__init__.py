"""What dxecon writes to disk, and reads back."""
