"""A Triton Python model that echoes its input after a set time, or raises."""

import json
import time
from typing import Any

import triton_python_backend_utils as triton  # type: ignore[import-not-found]


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        self.seconds = float(parameters["seconds"]["string_value"])

    def execute(self, requests: list[Any]) -> list[Any]:
        if self.seconds < 0:
            raise RuntimeError("this model always fails")
        time.sleep(self.seconds)
        inputs = (triton.get_input_tensor_by_name(request, "IN").as_numpy() for request in requests)
        return [triton.InferenceResponse([triton.Tensor("OUT", values)]) for values in inputs]
