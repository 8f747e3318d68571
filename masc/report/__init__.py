"""What a stored search or transfer found: its summary, its document, and its findings as exported skills."""
