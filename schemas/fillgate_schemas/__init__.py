"""Every message that fillgate reads or writes, and the policy."""
