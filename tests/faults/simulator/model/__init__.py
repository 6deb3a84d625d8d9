"""What the contract says, written a second time: slowly, in fractions, importing no fillgate.

Times are epoch milliseconds. It reads only the spellings that the workload writes.
"""
