"""What a person should look at: each feature against its expectation and its limits."""
