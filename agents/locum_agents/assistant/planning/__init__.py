"""From a message to a plan: by rule where every word is accounted for, and otherwise by a chat model."""
