"""What fairseq registers: tasks, criterion, dataset, optimizer and generators."""
