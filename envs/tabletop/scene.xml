<!-- In metres. The origin is on the table, x points to the right of the front camera, and y away from it. -->
<mujoco model="tabletop">
  <option timestep="0.008" integrator="implicitfast" cone="elliptic" impratio="10">
    <flag midphase="disable"/> <!-- its trees would not follow a change of mesh -->
  </option>
  <visual>
    <quality shadowsize="0" offsamples="0"/>
    <map znear="0.01" zfar="5"/>
    <headlight ambient="0.35 0.35 0.35" diffuse="0.35 0.35 0.35" specular="0 0 0"/>
  </visual>
  <statistic extent="1" center="0 0 0"/>
  <default>
    <geom solref="0.016 1" solimp="0.98 0.995 0.001" condim="6" friction="1 0.01 0.002"/>
    <joint type="slide" armature="0.2"/>
    <position kp="1500" kv="70" forcerange="-10 10"/>
    <default class="finger">
      <geom type="box" size="0.004 0.022 0.055" rgba="0.5 0.52 0.55 1" mass="0.05" friction="1.5 0.02 0.005"/>
      <joint range="0 0.065"/>
      <position kp="1000" kv="40" forcerange="-8 8"/>
    </default>
  </default>
  <worldbody>
    <light type="directional" dir="0.4 0.3 -1" diffuse="0.45 0.45 0.45" specular="0 0 0" castshadow="false"/>
    <camera name="front" pos="0 -0.42 0.5" xyaxes="1 0 0 0 0.73 0.68" fovy="44"/>
    <geom name="table" type="plane" size="1.5 1.5 3"/>
    <body name="bowl" mocap="true"/>
    <!-- The hand's origin lies between the fingertips. -->
    <body name="hand" gravcomp="1">
      <joint name="x" axis="1 0 0"/>
      <joint name="y" axis="0 1 0"/>
      <joint name="z" axis="0 0 1"/>
      <geom name="palm" type="box" pos="0 0 0.12" size="0.073 0.012 0.008" rgba="0.5 0.52 0.55 1" mass="0.5"/>
      <camera name="wrist" pos="0 0 0.111" fovy="95"/>
      <body name="left" gravcomp="1">
        <joint name="left" class="finger" axis="-1 0 0"/>
        <geom name="left" class="finger" pos="-0.004 0 0.055"/>
      </body>
      <body name="right" gravcomp="1">
        <joint name="right" class="finger" axis="1 0 0"/>
        <geom name="right" class="finger" pos="0.004 0 0.055"/>
      </body>
    </body>
  </worldbody>
  <contact>
    <exclude body1="left" body2="right"/>
  </contact>
  <equality>
    <joint joint1="left" joint2="right"/>
  </equality>
  <actuator>
    <position joint="x"/>
    <position joint="y"/>
    <position joint="z"/>
    <position joint="left" class="finger"/>
    <position joint="right" class="finger"/>
  </actuator>
</mujoco>
