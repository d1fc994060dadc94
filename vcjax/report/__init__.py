"""Pictures and pages. Only `vcjax.report.concepts` is public; a `vcjax.Model` draws the rest."""
