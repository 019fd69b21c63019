"""The public interface for arrays: input checks, thin classes, and the one place that warns."""
