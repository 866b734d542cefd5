"""Adam's update as one TensorFlow kernel instead of a dozen passes over memory."""

import keras
import tensorflow as tf

from keras_zoo_core.tensors import Tensor


@keras.saving.register_keras_serializable(package="keras_zoo")
class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, with the same arguments and results. It traces and steps faster on a CPU."""

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        if self.amsgrad or isinstance(gradient, tf.IndexedSlices) or variable.dtype != tf.float32:
            super().update_step(gradient, variable, learning_rate)
            return
        position, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, "float32")
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[position].value.handle,
            v=self._velocities[position].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, "float32"),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )
