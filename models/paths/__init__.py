"""Networks that predict paths: from a track's last seconds to several futures. `design` needs no torch."""
