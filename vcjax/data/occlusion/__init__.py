"""The paper's VehicleOcclusion generator (section 3), for any data. `vcjax.occlude` is its public face."""

__all__: list[str] = []
