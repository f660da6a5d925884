"""Parts shared by panes and dialogs."""
